"""ONNX Runtime on the CPU."""

import os
from collections.abc import Mapping

import numpy as np
import onnxruntime

from mmedge.runtime.backends.base import Buffer, Engine, Graph, Shape, count_available_cores

onnxruntime.disable_telemetry_events()


def create_session_options() -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.execution_order = onnxruntime.ExecutionOrder.PRIORITY_BASED  # the traced order, for cache locality
    return options


class OnnxRuntimeEngine(Engine):
    backend_name = "onnxruntime"

    def __init__(self, graph: Graph, thread_count: int | None = None) -> None:
        options = create_session_options()
        # By default it counts all of the machine's cores, and ignores the CPU affinity of the process.
        if thread_count or count_available_cores() != os.cpu_count():
            options.intra_op_num_threads = thread_count or count_available_cores()
        self._session = onnxruntime.InferenceSession(graph.files[0], options, providers=["CPUExecutionProvider"])
        self._binding = self._session.io_binding()
        self._outputs = {name: np.zeros(shape, np.float32) for name, shape in graph.outputs.items()}
        for name, array in self._outputs.items():
            self._binding.bind_ortvalue_output(name, onnxruntime.OrtValue.ortvalue_from_numpy(array))

    @classmethod
    def get_fingerprint(cls) -> str:
        return onnxruntime.__version__

    def allocate_buffer(self, shape: Shape) -> Buffer:
        return onnxruntime.OrtValue.ortvalue_from_numpy(np.zeros(shape, np.float32))

    def run(
        self, inputs: Mapping[str, np.ndarray], state: Mapping[str, Buffer], next_state: Mapping[str, Buffer]
    ) -> dict[str, np.ndarray]:
        for name, buffer in state.items():
            self._binding.bind_ortvalue_input(name, buffer)
        for name, array in inputs.items():
            float_array = np.ascontiguousarray(array, np.float32)
            self._binding.bind_cpu_input(name, float_array)
            if name in next_state:
                next_state[name].update_inplace(float_array)
        for name, buffer in next_state.items():
            if name not in inputs:
                self._binding.bind_ortvalue_output(name, buffer)
        self._session.run_with_iobinding(self._binding)
        return {name: array.copy() for name, array in self._outputs.items()}


ENGINE = OnnxRuntimeEngine
