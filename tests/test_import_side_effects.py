"""Import-time behaviour, which each test checks in a new interpreter."""

from commands import run_subprocess


def test_package_disables_onnxruntime_telemetry_before_importing_it():
    script = (
        "import os, sys; os.environ.pop('ORT_DISABLE_TELEMETRY'); import mmedge\n"
        "print(os.environ['ORT_DISABLE_TELEMETRY'], 'onnxruntime' in sys.modules)"
    )
    assert run_subprocess("python", "-c", script).stdout == "1 False\n"


def test_cli_defers_slow_imports():
    script = "import sys, mmedge.cli.main; print(*{'numpy', 'av', 'torch', 'onnxruntime'} & sys.modules.keys())"
    assert run_subprocess("python", "-c", script).stdout == "\n"


def test_runtime_falls_back_to_openvino_without_onnxruntime():
    script = (
        "import sys; sys.modules['onnxruntime'] = None; from mmedge.runtime import Model\n"
        "print(Model.load(precision='fp32').backend)"
    )
    assert run_subprocess("python", "-c", script).stdout == "openvino\n"
