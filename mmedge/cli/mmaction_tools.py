"""Runs the scripts that ship inside MMAction2."""

import runpy
from importlib.util import find_spec
from pathlib import Path

from mmedge.cli.error_handler import handle_cli_errors


def run_mmaction_script(name: str) -> None:
    """Run MMAction2's `tools/<name>` in this process, with the current command-line arguments."""
    package = find_spec("mmaction")
    if package is None or package.origin is None:
        raise SystemExit("mmedge: MMAction2 is not installed. Install mmedge's `train` extra.")
    with handle_cli_errors():
        runpy.run_path(str(Path(package.origin).parent / ".mim" / "tools" / name), run_name="__main__")
