"""Loads YAML with every scalar as a string. Errors never quote the file, which can contain passwords."""

from pathlib import Path
from typing import Any

import yaml

from mmedge.utils.errors import MMEdgeError

_MAX_BYTES = 2**20
_SYNTAX_ERROR_MESSAGE = "invalid YAML syntax. Indent with spaces, and quote values that contain special characters"


class _UnsupportedYAMLError(yaml.MarkedYAMLError):
    pass


class _Loader(yaml.BaseLoader):
    """Keeps every scalar as a string, so that a camera named `no` or `010` keeps its name."""

    def compose_node(self, parent: Any, index: Any) -> Any:
        if self.check_event(yaml.AliasEvent):  # nested aliases expand exponentially
            raise _UnsupportedYAMLError(problem="aliases (*name) are not supported", problem_mark=self.get_mark())
        return super().compose_node(parent, index)

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen_keys = set()
        for key, _ in node.value:
            if str(key.value) in seen_keys:
                raise _UnsupportedYAMLError(problem="duplicate key", problem_mark=key.start_mark)
            seen_keys.add(str(key.value))
        return super().construct_mapping(node, deep)


def read_yaml(path: Path) -> Any:
    with path.open("rb") as file:
        if len(content := file.read(_MAX_BYTES + 1)) > _MAX_BYTES:
            raise MMEdgeError(f"{path} exceeds the size limit of {_MAX_BYTES >> 20} MB.")
    try:
        return yaml.load(content, _Loader)
    except yaml.MarkedYAMLError as error:
        line_number = error.problem_mark.line + 1 if error.problem_mark else "?"
        message = error.problem if isinstance(error, _UnsupportedYAMLError) else _SYNTAX_ERROR_MESSAGE
        raise MMEdgeError(f"{path}, line {line_number}: {message}.") from None
    except yaml.YAMLError:
        raise MMEdgeError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except RecursionError:
        raise MMEdgeError(f"{path} is nested too deeply.") from None
