"""Helpers that run commands and parse their output."""

import csv
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from loopback import find_executable, find_free_port

from mmedge.cli.main import main

REPO = Path(__file__).resolve().parents[2]
SHARED_DIRECTORY = REPO.parent / "shared"
CPU_BACKENDS = ("onnxruntime", "openvino")
ENVIRONMENT = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

UNSAFE_HTML = "<img src=x onerror=alert(1)>"
requires_shared_data = pytest.mark.skipif(
    not (SHARED_DIRECTORY / "yowov2").is_dir(), reason="needs the reference material in ../shared"
)


def require_executables(*names):
    """Return a mark that skips a test if any of `names` is missing, unless MMEDGE_NO_SKIPPED_PROGRAMS is set."""
    missing = [name for name in names if not find_executable(name) and not os.environ.get("MMEDGE_NO_SKIPPED_PROGRAMS")]
    return pytest.mark.skipif(bool(missing), reason=f"needs {', '.join(missing)}, from `make programs`")


def run_subprocess(*command, cwd=REPO, expect_success=True):
    """Run `command` with this Python environment on PATH. The result's `stdout` includes stderr."""
    result = subprocess.run(
        list(map(str, command)), cwd=cwd, env=ENVIRONMENT, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    assert (result.returncode == 0) == expect_success, result.stdout[-4000:]
    return result


def run_distributed(*command, cwd):
    """Run `command` in two processes with torchrun, and return their output."""
    launcher = "torchrun", "--nproc-per-node", 2, "--master-addr", "127.0.0.1", "--master-port", find_free_port()
    return run_subprocess(*launcher, *command, cwd=cwd).stdout


def parse_logged_score(output, name="frame_mAP"):
    """Return the last value of the metric `name` in the MMEngine log `output`."""
    return float(re.findall(rf"action/{name}: ([\d.]+)", output)[-1])


def parse_jsonl(text):
    return list(map(json.loads, text.splitlines()))


def read_jsonl(path):
    return parse_jsonl(path.read_text())


def run_and_read_results(output_directory, *arguments):
    """Run `mmedge run` with `arguments`, and return the records that --jsonl writes to `output_directory`."""
    run_cli("run", *arguments, "--jsonl", output_directory / "results.jsonl")
    return read_jsonl(output_directory / "results.jsonl")


def run_cli(*arguments):
    main(list(map(str, arguments)))


def capture_cli_error(*arguments):
    """Run `mmedge` with `arguments`, assert that it exits with a one-line error message, and return the message."""
    with pytest.raises(SystemExit) as exit_info:
        run_cli(*arguments)
    assert exit_info.value.code.startswith("mmedge: ") and "\n" not in exit_info.value.code
    return exit_info.value.code


def import_and_read_rows(output_directory, *arguments):
    """Run `mmedge data import`, and return the rows of boxes.csv as (video, frame, box or None, action, person)."""
    run_cli("data", "import", *arguments, "--out", output_directory)
    with (output_directory / "boxes.csv").open(encoding="utf-8", newline="") as file:
        _, *rows = csv.reader(file)
    return [(row[0], int(row[1]), tuple(map(float, row[2:6])) if row[2] else None, *row[6:]) for row in rows]
