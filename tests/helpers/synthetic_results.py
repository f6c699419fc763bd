"""Hand-written detections for the tests of tracking, reporting and event detection."""

import numpy as np
from msgspec.structs import replace

from mmedge.core.detections import Detections
from mmedge.formats.manifest import Manifest
from mmedge.utils.resources import BUNDLED_MODEL

CLASSES = ["fall", "walk"]
FRAME_SIZE = (400, 100)
MANIFEST = replace(Manifest.read(BUNDLED_MODEL), classes=CLASSES)


def build_detections(*people):
    """Return a 30x80 box for each of `people`, which are pairs of a left coordinate and a score for "fall"."""
    rows = np.array(people, np.float32).reshape(-1, 2)
    boxes = rows[:, :1] * (1, 0, 1, 0) + (0, 10, 30, 90)
    return Detections(boxes, rows[:, 1:] * (1, 0), rows[:, 1])
