"""The `mmedge` command. Each subcommand's module is imported only when it runs."""

import io
import keyword
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from mmedge.cli.error_handler import handle_cli_errors
from mmedge.cli.options import build_parser
from mmedge.utils.errors import MMEdgeError


def _get_module_name(command: str) -> str:
    """Return the module that implements `command`. A Python keyword gets a trailing underscore."""
    return ".".join(["mmedge.cli", *(f"{word}_" if keyword.iskeyword(word) else word for word in command.split())])


def main(arguments: Sequence[str] | None = None) -> None:
    options = vars(build_parser().parse_args(arguments))
    command = " ".join(filter(None, (options.pop("command"), options.pop("subcommand", None))))
    if isinstance(sys.stdout, io.TextIOWrapper):  # its encoding may not cover every action name
        sys.stdout.reconfigure(errors="backslashreplace")
    with handle_cli_errors():
        try:
            module = import_module(_get_module_name(command))
        except ModuleNotFoundError as error:
            extra = "deploy" if command == "export" else "train"
            raise MMEdgeError(f"`{command}` requires {error.name}. Install mmedge's `{extra}` extra.") from error
        try:
            module.main(**options)
        except BrokenPipeError:  # as in `mmedge run ... | head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
