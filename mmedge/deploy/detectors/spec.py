"""The schema of a config's `person_detector`, and the result of converting a detector."""

from collections.abc import Callable, Sequence
from typing import Annotated, Literal, NamedTuple

import msgspec
import numpy as np

from mmedge.core.types import Count, Fraction
from mmedge.formats.manifest import SideLength
from mmedge.utils.errors import MMEdgeError
from mmedge.utils.name_matching import build_name_index


class DetectorSpec(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The settings of `person_detector`, as documented in docs/people.md."""

    weights: str
    config: str | None = None
    size: tuple[SideLength, SideLength] | None = None
    person_class: Annotated[int, msgspec.Meta(ge=0)] | None = None
    layout: Literal["yolov5", "yolov8"] | None = None
    every: Count = 1
    min_score: Fraction = 0.4
    nms_iou: Fraction = 0.5

    def find_person_class_index(self, class_count: int, class_names: Sequence[str] = ()) -> int:
        """Return `person_class` if it is set, or else the index of "person" in `class_names`, or else 0."""
        index = self.person_class
        if index is None:
            indices_by_name = build_name_index(class_names)
            if len(class_names) > 1 and "person" not in indices_by_name:
                raise MMEdgeError(f"{self.weights} has no class named 'person'; set person_detector.person_class.")
            index = indices_by_name.get("person", 0)
        if index >= class_count:
            raise MMEdgeError(
                f"{self.weights} has no class {index}; person_detector.person_class must be less than {class_count}."
            )
        return index


class DetectorGraph(NamedTuple):
    """A converted detector.

    `onnx` takes `frame`, (1, 3, H, W) RGB in 0..255, and outputs `person_box` (1, P, 4) and `person_score` (1, P).
    """

    onnx: bytes
    size: tuple[int, int]  # width, height
    run_reference: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]  # the original detector's outputs
