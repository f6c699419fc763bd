import pytest
from evaluation_results import MANIFEST, build_key_frame_results, get_ground_truth, get_moving_person

from mmedge.evaluation.report.replay import VideoSegment
from mmedge.evaluation.report.summary import EvaluationReport
from mmedge.runtime import Site


def predict_offset_box(frame_index):
    person = get_ground_truth(frame_index)
    return person and (person[0] + 30, person[1])


def predict_wrong_class(frame_index):
    person = get_ground_truth(frame_index)
    return person and (person[0], 1 - person[1])


@pytest.mark.parametrize(
    ("predict_person", "expected_error", "expected_text"),
    [
        pytest.param(get_ground_truth, None, "Little mAP is lost", id="correct"),
        pytest.param(predict_offset_box, "boxes", "lost to boxes", id="offset boxes"),
        pytest.param(lambda index: None, "boxes", "lost to boxes", id="no detections"),
        pytest.param(predict_wrong_class, "classes", "lost to classes", id="wrong classes"),
        pytest.param(lambda index: get_ground_truth(index - 10), "timing", "come 1 s after the labels", id="late"),
        pytest.param(lambda index: get_ground_truth(index + 15), "timing", "come 1.5 s before the labels", id="early"),
        pytest.param(get_moving_person, "timing", "frames that have no action label", id="detections in idle frames"),
    ],
)
def test_report_diagnoses_dominant_error(predict_person, expected_error, expected_text):
    segment = VideoSegment(build_key_frame_results(predict_person), [], [])
    report = EvaluationReport.from_segments([segment], MANIFEST.classes, MANIFEST, Site())
    assert report.error_attribution.dominant_error == expected_error
    assert expected_text in report.diagnosis
    baseline_map = report.error_attribution.baseline_map
    assert baseline_map == 1 if expected_error is None else baseline_map < 0.5
