"""The subset of the CUDA runtime API that the TensorRT engine uses."""

import ctypes
import math
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
from cuda.bindings import runtime

from mmedge.utils.errors import MMEdgeError


def _unwrap_result(result: tuple[Any, ...]) -> Any:
    status, *values = result
    if status != runtime.cudaError_t.cudaSuccess:
        raise MMEdgeError(f"CUDA failed with {status.name}.")
    return values[0] if values else None


def get_gpu_name() -> str | None:
    """Return the model and compute capability of the current GPU, or None if there is no GPU."""
    try:
        properties = _unwrap_result(runtime.cudaGetDeviceProperties(_unwrap_result(runtime.cudaGetDevice())))
    except (MMEdgeError, RuntimeError):  # the bindings raise when they find no driver or runtime library
        return None
    return f"{properties.name.decode()} {properties.major}.{properties.minor}"


class DeviceBuffer:
    """Zero-initialized GPU memory of `size` bytes, which is freed with this object."""

    def __init__(self, size: int) -> None:
        self.address, self.size = int(_unwrap_result(runtime.cudaMalloc(size))), size
        weakref.finalize(self, runtime.cudaFree, self.address)
        _unwrap_result(runtime.cudaMemset(self.address, 0, size))


def allocate_pinned_array(shape: tuple[int, ...]) -> np.ndarray:
    """Return float32 zeros in pinned host memory, which is freed with the array's last view."""
    element_count = math.prod(shape)
    memory = (ctypes.c_float * element_count).from_address(
        int(_unwrap_result(runtime.cudaMallocHost(4 * element_count)))
    )
    weakref.finalize(memory, runtime.cudaFreeHost, ctypes.addressof(memory))
    array = np.ctypeslib.as_array(memory).reshape(shape)
    array.fill(0)
    return array


class CudaStream:
    """A CUDA stream. Memory that queued work accesses must stay allocated until `synchronize` returns."""

    def __init__(self) -> None:
        self.handle = int(_unwrap_result(runtime.cudaStreamCreate()))
        weakref.finalize(self, runtime.cudaStreamDestroy, self.handle)

    def copy_memory(self, source: int, target: int, size: int) -> None:
        """Enqueue a copy of `size` bytes between two addresses in pinned or GPU memory."""
        _unwrap_result(
            runtime.cudaMemcpyAsync(target, source, size, runtime.cudaMemcpyKind.cudaMemcpyDefault, self.handle)
        )

    def synchronize(self) -> None:
        _unwrap_result(runtime.cudaStreamSynchronize(self.handle))

    def capture_graph(self, enqueue: Callable[[], None]) -> Callable[[], None]:
        """Return a function that launches the work of `enqueue` as one CUDA graph, or `enqueue` if capture fails."""
        enqueue()  # the first run allocates, which is not allowed during capture
        self.synchronize()
        mode = runtime.cudaStreamCaptureMode.cudaStreamCaptureModeThreadLocal
        _unwrap_result(runtime.cudaStreamBeginCapture(self.handle, mode))
        try:
            try:
                enqueue()
            finally:
                graph = _unwrap_result(runtime.cudaStreamEndCapture(self.handle))
                weakref.finalize(self, runtime.cudaGraphDestroy, graph)
            executable = _unwrap_result(runtime.cudaGraphInstantiate(graph, 0))
        except MMEdgeError:
            runtime.cudaGetLastError()  # resets the error state
            return enqueue
        weakref.finalize(self, runtime.cudaGraphExecDestroy, executable)
        return lambda: _unwrap_result(runtime.cudaGraphLaunch(executable, self.handle))
