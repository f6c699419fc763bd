"""Compares the NumPy NMS of mmedge.core with torchvision's."""

import numpy as np
import torch
import torchvision
from hypothesis import given
from hypothesis import strategies as st

from mmedge.core.boxes import MAX_DETECTIONS, assign_nms_groups, compute_iou, get_kept_indices, suppress_duplicates


@given(st.integers(0, 10_000), st.integers(0, 60))
def test_nms_matches_torchvision(seed, box_count):
    corners = np.random.default_rng(seed).uniform(0, 40, (box_count, 2, 2))
    boxes = np.hstack([corners[:, 0], corners[:, 0] + corners[:, 1] + 10])
    expected = torchvision.ops.nms(torch.tensor(boxes), -torch.arange(box_count).double(), 0.5)
    assert get_kept_indices(assign_nms_groups(compute_iou(boxes[:, None], boxes) > 0.5)).tolist() == expected.tolist()


@given(st.integers(0, 10_000), st.integers(0, 900), st.integers(1, 3))
def test_suppress_duplicates_matches_torchvision(seed, box_count, label_count):
    rng = np.random.default_rng(seed)
    corners, labels = rng.uniform(0, 40, (box_count, 2, 2)), rng.integers(label_count, size=box_count)
    boxes = np.hstack([corners[:, 0], corners[:, 0] + corners[:, 1] + 10])
    scores = -torch.arange(box_count).double()
    expected = torchvision.ops.batched_nms(torch.tensor(boxes), scores, torch.tensor(labels), 0.5)
    assert suppress_duplicates(boxes, 0.5, labels).tolist() == expected[:MAX_DETECTIONS].tolist()
