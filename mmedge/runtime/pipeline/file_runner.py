"""Runs a model on a file without dropping frames. Decoding, inference and the caller's work run concurrently."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np

from mmedge.formats.manifest import Manifest
from mmedge.runtime.config.site import Site, Source
from mmedge.runtime.inference.executor import Outputs
from mmedge.runtime.inference.model import Model
from mmedge.runtime.inference.state import Binding, StreamState
from mmedge.runtime.pipeline.analyzer import FrameAnalysis, SourceAnalyzer
from mmedge.video.frame import Frame

_PREFETCH_FRAME_COUNT = 4
_MAX_CONCURRENT_STEPS = 2  # limited by the spare buffers of a StreamState


class FileRunner:
    """Close the runner before its video file. A model whose `interval` exceeds 1 runs two steps concurrently."""

    def __init__(self, model: Model, site: Site, source: Source) -> None:
        self.analyzer = SourceAnalyzer(model, site, source, self._submit_step)
        self._executor = model.executor
        self._decode_pool = ThreadPoolExecutor(1)
        self._step_pool = ThreadPoolExecutor(_MAX_CONCURRENT_STEPS)
        self._recent_steps: deque[Future[Outputs]] = deque(maxlen=_MAX_CONCURRENT_STEPS + 1)

    def process_frames(self, frames: Iterator[Frame]) -> Iterator[tuple[Frame, FrameAnalysis | None]]:
        """Yield each of `frames` with its analysis, or with None if it is skipped."""
        submissions = ((frame, self.analyzer.submit_frame(frame)) for frame in frames)
        prefetch_queue = deque(self._decode_pool.submit(next, submissions, None) for _ in range(_PREFETCH_FRAME_COUNT))
        while submission := prefetch_queue.popleft().result():
            prefetch_queue.append(self._decode_pool.submit(next, submissions, None))
            frame, pending = submission
            yield frame, self.analyzer.analyze_frame(frame, pending) if pending else None

    def _submit_step(self, image: np.ndarray, state: StreamState) -> Callable[[], Outputs]:
        for binding in state.advance():
            dependencies = list(self._recent_steps)[: None if binding.depends_on_previous else -1]
            self._recent_steps.append(self._step_pool.submit(self._run_step, image, binding, dependencies))
        return self._recent_steps[-1].result

    def _run_step(self, image: np.ndarray, binding: Binding, dependencies: Sequence[Future[Outputs]]) -> Outputs:
        for dependency in dependencies:
            dependency.result()
        return self._executor.run(image, binding)

    def close(self) -> None:
        self._decode_pool.shutdown(cancel_futures=True)
        self._step_pool.shutdown(cancel_futures=True)


def get_file_worker_count(bundle: Path) -> int:
    """Return the number of engines that one file can use concurrently with `bundle`."""
    return min(Manifest.read(bundle).interval, _MAX_CONCURRENT_STEPS)
