"""Patches mmdeploy's ONNX export for current Python and torch, and lets a codebase replace it."""

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any

from mmdeploy.core import FUNCTION_REWRITER
from mmdeploy.core.rewriters import function_rewriter, rewriter_utils

_EXPORT_IMPLEMENTATION = "_pipe_export__impl_"


@FUNCTION_REWRITER.register_rewriter("torch.onnx.export")
def export_with_torchscript(*args: Any, **kwargs: Any) -> Any:
    """Default to the TorchScript exporter, which mmdeploy's rewriters require."""
    return FUNCTION_REWRITER.get_context().origin_func(*args, **{"dynamo": False, **kwargs})


def _exec_in_caller(source: str) -> None:
    """Run `source` so that the names it binds stay visible to the caller, as `exec` did before PEP 667."""
    frame = sys._getframe(1)
    exec(source, frame.f_globals, frame.f_locals)


def apply_patch() -> None:
    """Replace `exec` in the rewriters, which `eval` a name that `exec` imported. That fails from Python 3.13."""
    for module in (function_rewriter, rewriter_utils):
        vars(module)["exec"] = _exec_in_caller


def wrap_onnx_export(wrapper: Callable[..., None]) -> None:
    """Route `mmdeploy.apis.onnx.export` to `wrapper(original, *args, **kwargs)`.

    `torch2onnx` imports that function before it imports a codebase, so only the implementation can be replaced.
    """
    module = import_module("mmdeploy.apis.onnx.export")
    original = getattr(module, _EXPORT_IMPLEMENTATION)
    setattr(module, _EXPORT_IMPLEMENTATION, lambda *args, **kwargs: wrapper(original, *args, **kwargs))
