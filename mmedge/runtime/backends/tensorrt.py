"""TensorRT, through its name-based API. State stays on the GPU, and pending requests are batched into one launch."""

import math
import threading
from collections import deque
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from mmedge.formats.manifest import FRAME_INPUT
from mmedge.runtime.backends import tensorrt_plans
from mmedge.runtime.backends.base import Buffer, Engine, Graph, Shape
from mmedge.runtime.backends.cuda import CudaStream, DeviceBuffer, allocate_pinned_array, get_gpu_name
from mmedge.utils.errors import MMEdgeError

_MAX_BATCH_SIZE = 8


class _StepRequest(NamedTuple):
    frame: np.ndarray
    state: Mapping[str, Buffer]
    next_state: Mapping[str, Buffer]
    result: "Future[dict[str, np.ndarray]]"


class TensorRTEngine(Engine):
    """Unlike the other engines, it serves several calls concurrently.

    A CUDA graph has fixed addresses, so the engine owns its buffers, and each stream's state is copied in and out.
    """

    backend_name = "tensorrt"

    def __init__(self, graph: Graph, thread_count: int | None = None, batch_size: int = 1) -> None:
        trt, logger = tensorrt_plans.load_library()
        self._runtime = trt.Runtime(logger)
        self._engine = engine = tensorrt_plans.load_engine(self._runtime, graph, batch_size)
        context = engine.create_execution_context()
        if context is None:
            raise MMEdgeError(f"{get_gpu_name()} has too little free memory for this model.")
        names = map(engine.get_tensor_name, range(engine.num_io_tensors))
        shapes = {name: tuple(engine.get_tensor_shape(name)) for name in names}
        self._batch_size, self._outputs = shapes[FRAME_INPUT][0], graph.outputs
        self._device_buffers = {name: self.allocate_buffer(shape) for name, shape in shapes.items()}
        self._host_arrays = {name: allocate_pinned_array(shapes[name]) for name in (FRAME_INPUT, *graph.outputs)}
        for name, buffer in self._device_buffers.items():
            context.set_tensor_address(name, buffer.address)
        self._stream = CudaStream()
        self._launch = self._stream.capture_graph(
            partial(_enqueue_inference, context, self._stream, self._host_arrays, self._device_buffers)
        )
        self._context = context  # the captured graph uses its memory
        self._pending_requests: deque[_StepRequest] = deque()
        self._lock = threading.Lock()

    @classmethod
    def create_instances(cls, graph: Graph, stream_count: int) -> list[Engine]:
        """Create one shared engine. Half of the streams fill a batch while the other half decodes."""
        engine = cls(graph, batch_size=min(math.ceil(stream_count / 2), _MAX_BATCH_SIZE))
        return [engine] * min(stream_count, 2 * _MAX_BATCH_SIZE)

    @classmethod
    def get_unavailable_reason(cls) -> str | None:
        if tensorrt_plans.LIBRARY_NAME is None:
            return "TensorRT is not installed. It comes with JetPack, or from `pip install tensorrt`."
        return None if get_gpu_name() else "TensorRT needs an NVIDIA GPU and its driver, and none was found."

    @classmethod
    def get_fingerprint(cls) -> str:
        return tensorrt_plans.get_fingerprint()

    def allocate_buffer(self, shape: Shape) -> Buffer:
        return DeviceBuffer(4 * math.prod(shape))

    def run(
        self, inputs: Mapping[str, np.ndarray], state: Mapping[str, Buffer], next_state: Mapping[str, Buffer]
    ) -> dict[str, np.ndarray]:
        request = _StepRequest(inputs[FRAME_INPUT], state, next_state, Future())
        self._pending_requests.append(request)
        while not request.result.done():
            with self._lock:
                if not request.result.done():  # another thread may have included it in a batch
                    request_count = min(len(self._pending_requests), self._batch_size)
                    self._complete_requests([self._pending_requests.popleft() for _ in range(request_count)])
        return request.result.result()

    def _complete_requests(self, requests: Sequence[_StepRequest]) -> None:
        try:
            self._execute_batch(requests)
        except BaseException as error:  # each caller raises it
            for request in requests:
                request.result.set_exception(error)
            return
        for index, request in enumerate(requests):
            outputs = {name: self._host_arrays[name][index : index + 1].copy() for name in self._outputs}
            request.result.set_result(outputs)

    def _execute_batch(self, requests: Sequence[_StepRequest]) -> None:
        for index, request in enumerate(requests):
            self._host_arrays[FRAME_INPUT][index] = request.frame[0]
            for name, buffer in request.state.items():
                batch_address = self._device_buffers[name].address + index * buffer.size
                self._stream.copy_memory(buffer.address, batch_address, buffer.size)
        self._launch()
        for index, request in enumerate(requests):
            for name, buffer in request.next_state.items():
                batch_address = self._device_buffers[name].address + index * buffer.size
                self._stream.copy_memory(batch_address, buffer.address, buffer.size)
        self._stream.synchronize()


def _enqueue_inference(
    context: Any, stream: CudaStream, host_arrays: Mapping[str, np.ndarray], device_buffers: Mapping[str, Buffer]
) -> None:
    """Enqueue the upload of the frames, the inference, and the download of the outputs."""
    frames = host_arrays[FRAME_INPUT]
    stream.copy_memory(frames.ctypes.data, device_buffers[FRAME_INPUT].address, frames.nbytes)
    if not context.execute_async_v3(stream.handle):
        raise MMEdgeError("TensorRT failed to run the engine; see its log message above.")
    for name in host_arrays.keys() - {FRAME_INPUT}:
        stream.copy_memory(device_buffers[name].address, host_arrays[name].ctypes.data, host_arrays[name].nbytes)


ENGINE = TensorRTEngine
