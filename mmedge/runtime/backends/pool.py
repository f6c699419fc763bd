"""A pool of engines for one graph, so that several streams can run concurrently."""

from collections.abc import Mapping
from queue import SimpleQueue

import numpy as np

from mmedge.formats.manifest import FRAME_INPUT
from mmedge.runtime.backends.base import Buffer, Engine, Graph
from mmedge.video.resize import to_frame_input


class EnginePool:
    """Holds up to `worker_count` engines."""

    def __init__(self, engine_class: type[Engine], graph: Graph, worker_count: int = 1) -> None:
        engines = engine_class.create_instances(graph, worker_count) if worker_count > 1 else [engine_class(graph)]
        self.engine_count, self.allocate_buffer = len(engines), engines[0].allocate_buffer
        self._idle_engines: SimpleQueue[Engine] = SimpleQueue()
        for engine in engines:
            self._idle_engines.put(engine)

    def run(
        self, image: np.ndarray, reads: Mapping[str, Buffer], writes: Mapping[str, Buffer]
    ) -> dict[str, np.ndarray]:
        """Run the graph on an (H, W, 3) `image` of the input size, on the first idle engine."""
        engine = self._idle_engines.get()
        try:
            return engine.run({FRAME_INPUT: to_frame_input(image)}, reads, writes)
        finally:
            self._idle_engines.put(engine)
