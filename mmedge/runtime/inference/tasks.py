"""One runner per manifest task. A runner owns a stream's state, executes its steps and decodes their outputs."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache

import numpy as np

from mmedge.core.detections import Detections, get_frame_outputs, select_detections
from mmedge.core.results import Result
from mmedge.core.scheduler import StepPlan
from mmedge.core.scores import Actions, apply_activation, pool_boxes
from mmedge.runtime.inference.executor import Outputs, StepExecutor
from mmedge.runtime.inference.person_detector import Detector, detect_people
from mmedge.runtime.inference.state import StreamState
from mmedge.utils.errors import MMEdgeError
from mmedge.video.frame import Frame
from mmedge.video.model_input import create_model_input

# Starts a step, and returns a function that waits for its outputs.
type StepFunction = Callable[[np.ndarray, StreamState], Callable[[], Outputs]]
# Waits for a frame's result. The pending results of one stream must be called in order.
type PendingResult = Callable[[], Result]


class TaskRunner(ABC):
    def __init__(self, executor: StepExecutor, step_function: StepFunction | None) -> None:
        self._executor, self._manifest = executor, executor.manifest
        self._step_function, self._state = step_function, executor.create_state()
        self._previous_image = np.empty(0)

    def submit_frame(self, frame: Frame, plan: StepPlan) -> PendingResult:
        image, content_fraction = create_model_input(frame, self._manifest.input_size)
        for step_image in [self._previous_image] * plan.repeat_count + [image]:
            if plan.stride > 1:
                self._state.skip_interval()
            get_outputs = self._submit_step(step_image)
        self._previous_image = image
        return cache(lambda: self._decode_outputs(get_outputs(), frame, content_fraction))

    def _submit_step(self, image: np.ndarray) -> Callable[[], Outputs]:
        if self._step_function:
            return self._step_function(image, self._state)
        outputs = self._executor.step(image, self._state)
        return lambda: outputs

    @abstractmethod
    def _decode_outputs(self, outputs: Outputs, frame: Frame, content_fraction: float) -> Result: ...


class _DenseDetectionRunner(TaskRunner):
    def _decode_outputs(self, outputs: Outputs, frame: Frame, content_fraction: float) -> Detections:
        manifest, frame_outputs = self._manifest, get_frame_outputs(outputs)
        return select_detections(
            frame_outputs, manifest.selection, manifest.input_size, frame.size, manifest.activation, content_fraction
        )


class _WholeFrameRunner(TaskRunner):
    def _decode_outputs(self, outputs: Outputs, frame: Frame, content_fraction: float) -> Actions:
        return Actions(apply_activation(outputs["cls"][0], self._manifest.activation))


class _PerPersonRunner(TaskRunner):
    """Runs `detector` on every `detect_every`-th frame. The frames in between reuse its boxes."""

    def __init__(
        self, executor: StepExecutor, step_function: StepFunction | None, detector: Detector, detect_every: int
    ) -> None:
        super().__init__(executor, step_function)
        self._detector, self._detect_every = detector, detect_every
        self._frames_since_detection, self._frame_size = 0, (0, 0)

    def _decode_outputs(self, outputs: Outputs, frame: Frame, content_fraction: float) -> Detections:
        if self._frames_since_detection >= self._detect_every or frame.size != self._frame_size:
            self._boxes_and_confidences = detect_people(self._detector, frame.to_rgb())
            self._frames_since_detection, self._frame_size = 0, frame.size
        self._frames_since_detection += 1
        boxes, confidences = (array.copy() for array in self._boxes_and_confidences)
        logits = pool_boxes(outputs["cls"][0], boxes, frame.size, content_fraction)
        return Detections(boxes, apply_activation(logits, self._manifest.activation), confidences)


def create_task_runner(
    executor: StepExecutor, step_function: StepFunction | None, detector: Detector | None, detect_every: int
) -> TaskRunner:
    if executor.manifest.task == "dense_detection":
        return _DenseDetectionRunner(executor, step_function)
    if executor.manifest.task == "whole_frame":
        return _WholeFrameRunner(executor, step_function)
    if detector is None:
        raise MMEdgeError(
            "This per-person model requires a person detector, and its bundle has none. "
            "Export it with --detector, or pass detector= to Model.load."
        )
    return _PerPersonRunner(executor, step_function, detector, detect_every)
