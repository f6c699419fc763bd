"""ncnn on the CPU. Its tensors have no batch axis, so a state's first two axes are stored as one."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import ncnn
import numpy as np

from mmedge.runtime.backends.base import Buffer, Engine, Graph, Shape, count_available_cores
from mmedge.utils.errors import MMEdgeError


@dataclass
class _MatBuffer:
    """ncnn allocates its outputs itself. Keeping a reference to an output avoids a copy."""

    mat: Any


def _to_mat(array: np.ndarray) -> Any:
    float_array = np.ascontiguousarray(array, np.float32).reshape(-1, *array.shape[2:])
    return ncnn.Mat(float_array).clone()  # without the clone, the Mat only references the array


class NcnnEngine(Engine):
    backend_name = "ncnn"

    def __init__(self, graph: Graph, thread_count: int | None = None) -> None:
        self._net, self._outputs = ncnn.Net(), graph.outputs
        options = self._net.opt
        options.num_threads = thread_count or count_available_cores()
        options.use_fp16_packed = options.use_fp16_storage = options.use_fp16_arithmetic = False  # on by default
        with TemporaryDirectory() as directory:  # loading from memory would keep pointers into a temporary copy
            for load_file, content in zip((self._net.load_param, self._net.load_model), graph.files, strict=True):
                (path := Path(directory, "part")).write_bytes(content)
                if load_file(str(path)):
                    raise MMEdgeError(f"ncnn {ncnn.__version__} cannot read the graph; see its log message above.")

    @classmethod
    def get_fingerprint(cls) -> str:
        return ncnn.__version__

    def allocate_buffer(self, shape: Shape) -> Buffer:
        return _MatBuffer(_to_mat(np.zeros(shape)))

    def run(
        self, inputs: Mapping[str, np.ndarray], state: Mapping[str, Buffer], next_state: Mapping[str, Buffer]
    ) -> dict[str, np.ndarray]:
        extractor = self._net.create_extractor()
        input_mats = {name: _to_mat(array) for name, array in inputs.items()}
        for name, mat in (*input_mats.items(), *((name, buffer.mat) for name, buffer in state.items())):
            extractor.input(name, mat)

        def extract_output(name: str) -> Any:
            status, mat = extractor.extract(name)
            if status:
                raise MMEdgeError(f"ncnn failed to compute {name!r}.")
            return mat

        for name, buffer in next_state.items():
            buffer.mat = input_mats[name] if name in input_mats else extract_output(name)
        return {name: np.array(extract_output(name)).reshape(shape) for name, shape in self._outputs.items()}


ENGINE = NcnnEngine
