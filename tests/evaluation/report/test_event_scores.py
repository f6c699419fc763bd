import pytest
from evaluation_results import FPS, FRAME_COUNT, MANIFEST, build_key_frame_results, get_ground_truth

from mmedge.core.results import FrameResult, Person
from mmedge.evaluation.report.event_scores import score_events
from mmedge.evaluation.report.replay import VideoSegment
from mmedge.runtime import Site
from mmedge.runtime.config.site import Source
from mmedge.runtime.events.detector import EventDetector


def predict_people(frame_index):
    """Predict the first two labelled intervals correctly, the third at a wrong position, and the fourth too briefly."""
    if not (true_person := get_ground_truth(frame_index)) or frame_index > 91:
        return []
    box, class_index = true_person
    offset = 100 if 60 <= frame_index < 90 else 0
    return [Person(0, (box + offset).tolist(), 1, {MANIFEST.classes[class_index]: 1})]


def test_score_events_reports_recall_delay_and_false_alarms():
    frame_results = [FrameResult(predict_people(index)) for index in range(FRAME_COUNT)]
    detector = EventDetector(Site(), Source("a"), MANIFEST.classes)
    events = []
    for index, frame_result in enumerate(frame_results):
        events += detector.update(frame_result, index, index / FPS, (999, 999))
    events += detector.close("stopped")
    segment = VideoSegment(build_key_frame_results(get_ground_truth), frame_results, events)

    total, scores_by_action = score_events([segment], MANIFEST.classes, MANIFEST.classes)
    assert (total.recall, total.false_alarm_count) == (0.5, 1)
    assert [(scores.recall, scores.false_alarm_count) for scores in scores_by_action.values()] == [(1, 0), (0, 1)]
    assert (total.time_to_alert, total.false_alarms_per_hour) == pytest.approx((0.3, 3600 / 12))
