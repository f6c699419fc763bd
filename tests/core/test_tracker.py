"""Person ids and score smoothing. `Reporter` drives the tracker, since it decides which tracks get an id."""

import numpy as np
import pytest
from synthetic_results import FRAME_SIZE, MANIFEST, build_detections

from mmedge.runtime import Detections, Site
from mmedge.runtime.pipeline.reporter import Reporter


def test_tracker_keeps_ids_through_occlusion():
    reporter, ids = Reporter(MANIFEST, Site()), set()
    for frame_index in range(40):
        front_x, back_x = 5 * frame_index, 200 - 5 * frame_index
        people = [(front_x, 0.9)] + [(back_x, 0.8)] * (abs(front_x - back_x) > 40)
        result, _ = reporter.build_frame_result(build_detections(*people), frame_index / 15, FRAME_SIZE)
        ids |= {(person.id, person.box[0] == front_x) for person in result.people}
    assert ids == {(0, True), (1, False)}


def test_tracker_skips_low_confidence_boxes_and_assigns_new_id_after_timeout():
    reporter, ids_per_frame = Reporter(MANIFEST, Site()), []
    frames = [[(0, 0.05), (100, 0.9)], [(100, 0.9), (104, 0.05), (300, 0.9)], *[[]] * 20, [(100, 0.9)]]
    for frame_index, people in enumerate(frames):
        result, _ = reporter.build_frame_result(build_detections(*people), frame_index / 10, FRAME_SIZE)
        ids_per_frame.append([person.id for person in result.people])
    assert [ids for ids in ids_per_frame if ids] == [[0], [0, 1], [2]]


def test_tracker_keeps_id_after_resolution_change():
    reporter, detections = Reporter(MANIFEST, Site()), build_detections((200, 0.9))
    reporter.build_frame_result(detections, 0, FRAME_SIZE)
    scaled_detections = Detections(detections.boxes * 2, detections.scores, detections.confidences)
    result, _ = reporter.build_frame_result(scaled_detections, 0.1, (800, 200))
    (person,) = result.people
    assert (person.id, person.box) == (0, [400, 20, 460, 180])


@pytest.mark.parametrize("fps", [10, 60])
def test_tracker_smooths_each_person_independently_of_frame_rate(fps):
    reporter = Reporter(MANIFEST, Site(smoothing=0.5))
    for frame_index in range(round(5.5 * fps)):
        detections = build_detections((0, 1.0 if frame_index < 5 * fps else 0.2), (200, 0.6))
        _, smoothed = reporter.build_frame_result(detections, frame_index / fps, FRAME_SIZE)
    np.testing.assert_allclose(smoothed.scores[:, 0], [0.2 + 0.8 / np.e, 0.6], 1e-3)
