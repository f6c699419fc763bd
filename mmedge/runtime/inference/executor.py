"""Executes a bundle's step graph on one back end."""

from collections.abc import Mapping
from pathlib import Path
from typing import Self

import numpy as np

from mmedge.formats.manifest import DETECTOR_FILE, Manifest, get_graph_filenames
from mmedge.runtime.backends import BASE_BACKEND, get_engine_class
from mmedge.runtime.backends.base import Graph, Shape
from mmedge.runtime.backends.candidates import BackendConfig
from mmedge.runtime.backends.pool import EnginePool
from mmedge.runtime.inference.person_detector import BundledDetector
from mmedge.runtime.inference.state import Binding, StreamState

type Outputs = dict[str, np.ndarray]


class StepExecutor:
    """Holds the compiled graphs and no stream state, so any number of threads can share it."""

    def __init__(
        self,
        manifest: Manifest,
        engines: EnginePool,
        backend_config: BackendConfig,
        detector: BundledDetector | None = None,
    ) -> None:
        self.manifest, self.backend_config, self.detector = manifest, backend_config, detector
        self.worker_count, self._engines = engines.engine_count, engines

    @classmethod
    def from_bundle(
        cls,
        bundle: Path,
        manifest: Manifest,
        backend_config: BackendConfig,
        worker_count: int = 1,
        with_detector: bool = True,
    ) -> Self:
        def create_engine_pool(
            filenames: tuple[str, ...], outputs: Mapping[str, Shape], config: BackendConfig
        ) -> EnginePool:
            graph = Graph([manifest.read_graph(bundle / name) for name in filenames], outputs, config.precision)
            return EnginePool(get_engine_class(config.backend), graph, worker_count)

        engines = create_engine_pool(get_graph_filenames(*backend_config), manifest.outputs, backend_config)
        if not (manifest.detector and with_detector):
            return cls(manifest, engines, backend_config)
        # A third-party detector can contain any operator, and its accuracy at a lower precision is not measured.
        backend = BASE_BACKEND if backend_config.backend == "ncnn" else backend_config.backend
        detector_engines = create_engine_pool(
            (DETECTOR_FILE,), manifest.detector.outputs, BackendConfig(backend, "fp32")
        )
        return cls(manifest, engines, backend_config, BundledDetector(manifest.detector, detector_engines))

    def create_state(self) -> StreamState:
        manifest = self.manifest
        return StreamState(manifest.state, manifest.warmup_steps, self._engines.allocate_buffer, manifest.interval)

    def step(self, image: np.ndarray, state: StreamState) -> Outputs:
        """Advance `state` by one (H, W, 3) `image` of the input size, and return the graph's raw outputs."""
        *_, outputs = (self.run(image, binding) for binding in state.advance())
        return outputs

    def run(self, image: np.ndarray, binding: Binding) -> Outputs:
        """Execute the graph once, on the buffers of `binding`."""
        return self._engines.run(image, binding.reads, binding.writes)
