"""Graph execution. Each back end's library is imported only when its engine is requested."""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from mmedge.core.types import PRECISIONS, Precision
from mmedge.utils.errors import MMEdgeError

if TYPE_CHECKING:
    from mmedge.runtime.backends.base import Engine

# The precisions that each back end implements. An engine drops those that the machine's hardware lacks.
BACKEND_PRECISIONS: dict[str, tuple[Precision, ...]] = {
    "tensorrt": ("fp32", "fp16", "int8"),
    "openvino": ("fp32", "bf16", "int8"),
    "ncnn": ("fp32",),
    "onnxruntime": ("fp32", "fp16", "int8"),
}
BACKENDS = tuple(BACKEND_PRECISIONS)
# The base install has one of these two: ONNX Runtime has no build for Python 3.15.
BASE_BACKEND = "onnxruntime" if find_spec("onnxruntime") else "openvino"


def check_backend_name(backend: str) -> str:
    if backend not in BACKENDS:
        raise MMEdgeError(f"There is no back end {backend!r}; expected one of {', '.join(BACKENDS)}.")
    return backend


def check_precision_name(precision: str) -> Precision:
    if precision not in PRECISIONS:
        raise MMEdgeError(f"The precision {precision!r} is not supported; expected one of {', '.join(PRECISIONS)}.")
    return precision


def get_engine_class(backend: str) -> "type[Engine]":
    """Return the engine class of `backend`. An installed back end can still be unavailable on this machine."""
    try:
        return import_module(f"{__name__}.{check_backend_name(backend)}").ENGINE
    except ImportError as error:
        hint = "It needs Python 3.12 to 3.14." if backend == "onnxruntime" else f"Install mmedge's `{backend}` extra."
        raise MMEdgeError(f"{backend} is not installed ({error}). {hint}") from error


def get_unavailable_reason(backend: str, precision: str = "fp32") -> str | None:
    """Return why this machine cannot run `backend` in `precision`, or None if it can."""
    try:
        engine_class = get_engine_class(backend)
    except MMEdgeError as error:
        return str(error)
    if reason := engine_class.get_unavailable_reason():
        return reason
    supported_precisions = engine_class.get_supported_precisions()
    if precision in supported_precisions:
        return None
    return f"{backend} cannot compute in {precision} on this machine, only in {', '.join(supported_precisions)}."
