"""The format version of each kind of stored file. Every release reads all versions up to its own."""

from pathlib import Path
from typing import Literal

import msgspec

from mmedge.utils.errors import MMEdgeError

FormatKind = Literal["bundle", "checkpoint", "dataset"]
FORMAT_VERSIONS: dict[FormatKind, int] = {"bundle": 1, "checkpoint": 1, "dataset": 1}
CHECKPOINT_VERSION_KEY = "mmedge_format_version"  # in a checkpoint's `meta`
CHECKPOINT_VERSION_METADATA = {CHECKPOINT_VERSION_KEY: FORMAT_VERSIONS["checkpoint"]}
_MAX_JSON_BYTES = 2**24


class _VersionHeader(msgspec.Struct):
    """The field that the JSON files of all versions have."""

    format_version: int


def check_version(kind: FormatKind, source: object, version: object) -> None:
    """Raise unless this release reads `version` of the format `kind`. Error messages name `source`."""
    if type(version) is not int or version < 1:
        raise MMEdgeError(f"{source} is damaged: its format version is {version!r}.")
    if version > FORMAT_VERSIONS[kind]:
        raise MMEdgeError(f"{source} has format version {version}, newer than this mmedge reads. Upgrade mmedge.")


def read_json[T](kind: FormatKind, path: Path, schema: type[T]) -> T:
    """Decode the JSON file `path`, which states the format version of its directory, as `schema`.

    The version is checked first, because a newer file may not match `schema`.
    """
    if path.stat().st_size > _MAX_JSON_BYTES:
        raise MMEdgeError(f"{path} is larger than {_MAX_JSON_BYTES >> 20} MB.")
    try:
        text = path.read_text(encoding="utf-8-sig")
        check_version(kind, path.parent, msgspec.json.decode(text, type=_VersionHeader).format_version)
        return msgspec.json.decode(text, type=schema)
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise MMEdgeError(f"{path} is not valid: {error}") from error
