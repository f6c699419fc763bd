"""The in-memory form of every dataset layout: key frames with their people and actions."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from mmedge.video.random_access import FrameSource

type Box = tuple[float, ...]  # x1, y1, x2, y2
NO_ID = -1
UNKNOWN_LABEL = -1  # replaces 0 or 1 for every class of a person whose actions are not labelled


class Person(NamedTuple):
    box: Box
    actions: set[int]  # indices into the class names
    id: int  # constant within a video, or NO_ID


@dataclass
class KeyFrame:
    """A frame whose labels are complete. One without people is known to be idle."""

    video: str
    frame_source: FrameSource
    number: int  # the 0-based frame index; in AVA, the timestamp in seconds
    time: float  # in seconds from the start of frame_source
    people: list[Person] = field(default_factory=list)

    def add_person(self, box: Box, actions: Iterable[int], person_id: int = NO_ID) -> None:
        """Add a person, or add `actions` to an existing person with the same `box` and a compatible `person_id`."""
        for person in self.people:
            if person.box == box and (person.id == person_id or NO_ID in (person.id, person_id)):
                person.actions.update(actions)
                return
        self.people.append(Person(box, set(actions), person_id))


@dataclass
class Labels:
    classes: list[str]
    frames: list[KeyFrame]  # grouped by video, in time order
    boxes_are_fractions: bool = False  # of the image size; otherwise boxes are in pixels
    scored_classes: list[int] | None = None  # AVA has 80 classes, of which 60 are evaluated


@dataclass(frozen=True)
class SplitRequest:
    """The part of a dataset to read. A layout ignores the fields that do not apply to it."""

    split: str
    fold: int
    classes: list[str] | None
    fps: float  # of image directories, which do not store a frame rate
