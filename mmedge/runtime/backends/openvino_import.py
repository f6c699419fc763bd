"""Imports OpenVINO without the usage event that `import openvino` sends to Google Analytics."""

import sys
from importlib import import_module
from typing import Any


def import_openvino() -> Any:
    # With its telemetry package unimportable, OpenVINO falls back to a stub of its own that sends nothing.
    modules: dict[str, Any] = sys.modules
    modules.setdefault("openvino_telemetry", None)
    return import_module("openvino")
