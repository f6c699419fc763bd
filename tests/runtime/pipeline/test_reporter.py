"""Thresholding and merging of a model's results."""

import numpy as np
from msgspec.structs import replace
from synthetic_results import FRAME_SIZE, MANIFEST

from mmedge.core.detections import SelectionConfig
from mmedge.runtime import Actions, Detections, Site
from mmedge.runtime.config.site import Rule
from mmedge.runtime.pipeline.reporter import Reporter


def test_reporter_prefers_rule_threshold_to_site_and_bundle_thresholds():
    manifest = replace(MANIFEST, action_thresholds=dict(fall=0.9, walk=0.1))
    actions = Actions(np.array([0.6, 0.2]))
    sites = Site(), Site(threshold=0.5), Site(threshold=0.7, actions=dict(FALL=Rule(threshold=0.55)))
    results = [Reporter(manifest, site).build_frame_result(actions, 0, FRAME_SIZE)[0] for site in sites]
    assert [list(result.actions) for result in results] == [["walk"], ["fall"], ["fall"]]


def test_reporter_merges_per_class_rows_into_one_person():
    boxes = np.float32([[0, 10, 30, 90], [200, 10, 230, 90], [1, 10, 31, 90], [300, 10, 330, 90]])
    scores = np.float32([[0.9, 0], [0, 0.8], [0, 0.7], [0.1, 0]])
    detections = Detections(boxes, scores, np.float32([0.9, 0.8, 0.7, 0.1]))
    reporter = Reporter(replace(MANIFEST, selection=SelectionConfig(mode="per_class")), Site())
    result, _ = reporter.build_frame_result(detections, 0, FRAME_SIZE)
    expected = [(0, dict(fall=0.9, walk=0.7)), (200, dict(walk=0.8))]
    assert [(person.box[0], person.actions) for person in result.people] == expected
    assert detections.people(0.5, 0.5).boxes[:, 0].tolist() == [0, 200]
    assert detections.scores[0, 1] == 0
