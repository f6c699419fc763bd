import msgspec
import numpy as np
import pytest

from mmedge.core.boxes import MAX_DETECTIONS
from mmedge.core.detections import SelectionConfig, select_detections

MODES = ["per_person", "per_class", "voted"]
INPUT_SIZE = (640, 640)
LEVEL_STARTS = (0, 6400, 8000)
POINT_COUNT = 8400


def build_crowd_outputs(person_count, points_per_person=12):
    """Return outputs with separate people on the finest level. The first person has the lowest confidence."""
    outputs = dict(
        conf=np.full((POINT_COUNT, 1), -20.0), cls=np.zeros((POINT_COUNT, 3)), box=np.zeros((POINT_COUNT, 4))
    )
    rng = np.random.default_rng(0)
    for person in range(person_count):
        points = slice(person * points_per_person, (person + 1) * points_per_person)
        left, top = 32 * (person % 20), 32 * (person // 20)
        outputs["box"][points] = np.add([left, top, left + 20, top + 28], rng.random((points_per_person, 4)))
        outputs["conf"][points] = rng.random((points_per_person, 1)) + (2 if person else -1)
        outputs["cls"][points] = rng.normal([2, -20, -20], 0.1, (points_per_person, 3))
    return outputs


def select_people(outputs, **settings):
    return select_detections(outputs, SelectionConfig(**settings), INPUT_SIZE, INPUT_SIZE)


@pytest.mark.parametrize("person_count", [11, 200])
@pytest.mark.parametrize("mode", MODES)
def test_result_of_a_person_is_independent_of_the_other_people(mode, person_count):
    expected = select_people(build_crowd_outputs(1), mode=mode, top_k=20)
    actual = select_people(build_crowd_outputs(person_count), mode=mode, top_k=20)
    assert (len(expected), len(actual)) == (1, person_count)
    for name in ("boxes", "scores", "confidences"):
        np.testing.assert_allclose(getattr(actual, name)[-1:], getattr(expected, name))


def test_per_class_mode_keeps_every_action_of_every_person():
    outputs = build_crowd_outputs(200)
    outputs["cls"][:] = 0
    assert len(select_people(outputs, mode="per_class")) == 3 * 200


@pytest.mark.parametrize("mode", ["per_person", "voted"])
def test_detection_count_is_limited_by_dropping_the_lowest_scores(mode):
    detections = select_people(build_crowd_outputs(MAX_DETECTIONS + 1, points_per_person=2), mode=mode)
    assert len(detections) == MAX_DETECTIONS and detections.boxes[:, :2].max(axis=1).min() >= 32


@pytest.mark.parametrize("mode", MODES)
def test_apply_top_k_keeps_the_best_candidates_of_each_level(mode):
    outputs = build_crowd_outputs(0)
    outputs["cls"][:] = [2, -20, -20]
    for index, point in enumerate(np.add.outer(LEVEL_STARTS, range(3)).flat):
        outputs["box"][point], outputs["conf"][point] = [32 * index, 0, 32 * index + 20, 28], index / 2
    detections = select_people(outputs, mode=mode, top_k=2, apply_top_k=True)
    assert (detections.boxes[:, 0] / 32).round().tolist() == [8, 7, 5, 4, 2, 1]


def test_default_selection_config_encodes_only_the_fields_of_format_version_1():
    assert msgspec.to_builtins(SelectionConfig()).keys() == {"mode", "top_k", "min_score", "nms_iou"}


def test_boxes_of_a_padded_frame_are_in_source_pixels_and_exclude_the_bars():
    outputs = build_crowd_outputs(0)
    outputs["box"][:4] = [[240, 0, 320, 320], [440, 320, 520, 640], [0, 0, 150, 640], [490, 0, 640, 640]]
    outputs["conf"][:4, 0] = [4, 3, 2, 1]
    detections = select_detections(outputs, SelectionConfig(), INPUT_SIZE, (100, 200), content_fraction=0.5)
    np.testing.assert_allclose(detections.boxes, [[25, 0, 50, 100], [87.5, 100, 100, 200]])
