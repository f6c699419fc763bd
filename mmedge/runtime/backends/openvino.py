"""OpenVINO on the CPU."""

import copy
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np

from mmedge.core.types import Precision
from mmedge.runtime.backends.base import Buffer, Engine, Graph, Shape, allocate_threads, count_available_cores
from mmedge.runtime.backends.openvino_import import import_openvino

openvino = import_openvino()


@cache
def _get_core() -> Any:
    return openvino.Core()


def _is_stored_channels_last(shape: Shape) -> bool:
    # With one channel both layouts are identical in memory, but OpenVINO would still insert a reorder.
    return len(shape) == 4 and shape[1] > 1


def _get_storage_axes(shape: Shape) -> tuple[int, ...]:
    return (0, 2, 3, 1) if _is_stored_channels_last(shape) else tuple(range(len(shape)))


def _convert_to_channels_last(model: Any, outputs: Mapping[str, Shape]) -> Any:
    """Return `model` with channels-last frames and state, which OpenVINO's kernels read without a reorder."""
    processor = openvino.preprocess.PrePostProcessor(model)
    for ports, get_port_info in ((model.inputs, processor.input), (model.outputs, processor.output)):
        for index, port in enumerate(ports):
            if _is_stored_channels_last(port.shape) and port.any_name not in outputs:
                get_port_info(index).model().set_layout(openvino.Layout("NCHW"))
                get_port_info(index).tensor().set_layout(openvino.Layout("NHWC"))
    return processor.build()


class OpenVinoEngine(Engine):
    backend_name = "openvino"

    def __init__(self, graph: Graph, thread_count: int | None = None) -> None:
        # Without the hint it runs fp32 graphs in reduced precision. Between int8 layers, bf16 saves memory traffic.
        float_type = "bf16" if graph.precision != "fp32" and "bf16" in self.get_supported_precisions() else "f32"
        settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": float_type}
        settings["ENABLE_CPU_PINNING"] = "NO"  # the cores are shared with decoding, and possibly with other models
        if thread_count:
            settings |= {
                "NUM_STREAMS": str(count_available_cores() // thread_count),
                "INFERENCE_NUM_THREADS": str(count_available_cores()),
            }
        model = _convert_to_channels_last(_get_core().read_model(graph.files[0]), graph.outputs)
        compiled_model = _get_core().compile_model(model, "CPU", settings)
        self._request = compiled_model.create_infer_request()
        self._ports = {
            name: port for port in (*compiled_model.inputs, *compiled_model.outputs) for name in port.get_names()
        }
        self._outputs = list(graph.outputs)

    @classmethod
    def create_instances(cls, graph: Graph, stream_count: int) -> list[Engine]:
        """Create engines that share one compiled model, because compilation takes almost a second."""
        thread_counts = allocate_threads(stream_count)
        first_engine = cls(graph, thread_counts[0])
        other_engines = [copy.copy(first_engine) for _ in thread_counts[1:]]
        for engine in other_engines:
            engine._request = first_engine._request.get_compiled_model().create_infer_request()
        return [first_engine, *other_engines]

    @classmethod
    def get_supported_precisions(cls) -> tuple[Precision, ...]:
        has_bf16 = "BF16" in _get_core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        return tuple(precision for precision in super().get_supported_precisions() if has_bf16 or precision != "bf16")

    @classmethod
    def get_fingerprint(cls) -> str:
        return f"{openvino.__version__} {_get_core().get_property('CPU', 'FULL_DEVICE_NAME')}"

    def allocate_buffer(self, shape: Shape) -> Buffer:
        tensor = openvino.Tensor(openvino.Type.f32, [shape[axis] for axis in _get_storage_axes(shape)])
        tensor.data.fill(0)
        return tensor

    def run(
        self, inputs: Mapping[str, np.ndarray], state: Mapping[str, Buffer], next_state: Mapping[str, Buffer]
    ) -> dict[str, np.ndarray]:
        for name, tensor in (*state.items(), *next_state.items()):
            self._request.set_tensor(self._ports[name], tensor)
        for name, array in inputs.items():
            np.copyto(self._request.get_tensor(self._ports[name]).data, array.transpose(_get_storage_axes(array.shape)))
        self._request.infer(share_outputs=True)
        return {name: self._request.get_tensor(self._ports[name]).data.copy() for name in self._outputs}


ENGINE = OpenVinoEngine
