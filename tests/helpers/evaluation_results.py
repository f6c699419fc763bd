"""Synthetic ground truth and predictions for the tests of the evaluation report."""

from pathlib import Path

import numpy as np

from mmedge.data.annotations.schema import KeyFrame, Person
from mmedge.evaluation.report.replay import KeyFrameResult
from mmedge.evaluation.scoring.frame_map import ScoredFrame
from mmedge.formats.manifest import Manifest
from mmedge.utils.resources import BUNDLED_MODEL
from mmedge.video.random_access import VideoFileSource

MANIFEST = Manifest.read(BUNDLED_MODEL)
FRAME_COUNT = 120
FPS = 10


def get_moving_person(frame_index):
    """Return the box and class index of a person who moves right and changes class at frame 60."""
    return np.array([frame_index, 0, frame_index + 40, 80.0]), int(frame_index >= 60)


def get_ground_truth(frame_index):
    """Return the moving person for the first 8 of every 30 frames, and None for the other frames."""
    return get_moving_person(frame_index) if 0 <= frame_index < FRAME_COUNT and frame_index % 30 < 8 else None


def _encode_person(person):
    """Return (N, 4) boxes and (N, classes) one-hot labels, where N is 0 if `person` is None."""
    box, class_index = person or (np.zeros(0), [])
    class_count = len(MANIFEST.classes)
    return box.reshape(-1, 4), np.eye(class_count)[class_index].reshape(-1, class_count)


def build_key_frame_results(predict_person):
    """Return each frame's result. `predict_person` has the signature of `get_ground_truth`."""
    results = []
    for frame_index in range(FRAME_COUNT):
        true_person = get_ground_truth(frame_index)
        true_boxes, labels = _encode_person(true_person)
        boxes, one_hot_scores = _encode_person(predict_person(frame_index))
        scores = np.random.default_rng(frame_index).uniform(0.6, 1) * one_hot_scores
        people = [Person(tuple(box), {true_person[1]}, 0) for box in true_boxes]
        key_frame = KeyFrame("a", VideoFileSource(Path("a")), frame_index, frame_index / FPS, people)
        scored_frame = ScoredFrame("a", frame_index, boxes, scores, true_boxes, labels > 0, np.zeros(len(labels), int))
        results.append(KeyFrameResult(key_frame, scored_frame))
    return results
