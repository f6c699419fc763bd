"""A loaded bundle, and the streams that share it."""

import logging
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Self

from mmedge.core.scheduler import StepScheduler
from mmedge.formats.manifest import Manifest
from mmedge.runtime.inference.autotune import select_backend_config
from mmedge.runtime.inference.executor import StepExecutor
from mmedge.runtime.inference.person_detector import Detector
from mmedge.runtime.inference.stream import Stream
from mmedge.runtime.inference.tasks import StepFunction, create_task_runner
from mmedge.utils.errors import MMEdgeError
from mmedge.utils.resources import BUNDLED_MODEL

_log = logging.getLogger("mmedge")


class Model:
    """One set of weights on one back end. Any number of streams, on any threads, can share it."""

    def __init__(self, executor: StepExecutor, detector: Detector | None, detect_every: int) -> None:
        self.executor, self.manifest = executor, executor.manifest
        self.backend, self.precision = executor.backend_config
        self.detector, self.detect_every = detector, detect_every

    @classmethod
    def load(
        cls,
        bundle: str | PathLike[str] = BUNDLED_MODEL,
        backend: str = "auto",
        precision: str = "auto",
        *,
        detector: Detector | None = None,
        detect_every: int | None = None,
        workers: int = 1,
        log_backend: bool = True,
    ) -> Self:
        """Load the directory `bundle` on `backend` in `precision`.

        For a per-person model, `detector` and `detect_every` override those of the bundle. Up to `workers` streams run
        concurrently, and divide the cores among them. `log_backend` logs the selected back end and precision to the
        "mmedge" logger.
        """
        manifest = Manifest.read(Path(bundle))
        if manifest.task != "per_person" and (detector is not None or detect_every is not None):
            raise MMEdgeError(f"{bundle} is not a per-person model, so detector and detect_every do not apply.")
        if detect_every is not None and detect_every < 1:
            raise MMEdgeError(f"detect_every must be at least 1, got {detect_every}.")
        create_executor = partial(StepExecutor.from_bundle, Path(bundle), manifest)
        backend_config = select_backend_config(Path(bundle), manifest, backend, precision, create_executor)
        executor = create_executor(backend_config, workers, with_detector=detector is None)
        default_detect_every = manifest.detector.every if manifest.detector and detector is None else 1
        if log_backend:
            _log.info("Running %s on %s", bundle, backend_config)
        return cls(executor, detector or executor.detector, detect_every or default_detect_every)

    @property
    def classes(self) -> list[str]:
        return self.manifest.classes

    def stream(self, *, detector: Detector | None = None, step_function: StepFunction | None = None) -> Stream:
        """Create a stream. `detector` overrides the model's, and `step_function` runs the steps asynchronously."""
        scheduler = StepScheduler(self.manifest.fps, self.manifest.interval)
        detector = detector or self.detector
        return Stream(scheduler, partial(create_task_runner, self.executor, step_function, detector, self.detect_every))
