import torch
from hypothesis import given
from hypothesis import strategies as st
from mmdet.models.task_modules import SimOTAAssigner
from mmengine.structures import InstanceData

from mmedge.models.heads.fusion import _build_anchor_points
from mmedge.models.heads.simota import Targets, assign_targets


@given(st.integers(0, 10_000), st.integers(1, 4))
def test_assign_targets_equals_mmdet_for_one_hot_labels(seed, target_count):
    torch.manual_seed(seed)
    centres, strides = _build_anchor_points(128, 160, torch.device("cpu"))
    conf, cls = torch.randn(len(centres), 1), torch.randn(len(centres), 5)
    box = torch.cat([centres - 8 - 24 * torch.rand_like(centres), centres + 8 + 24 * torch.rand_like(centres)], dim=1)
    corners = 60 * torch.rand(target_count, 2)
    labels = torch.randint(5, (target_count,))
    true_boxes = torch.cat([corners, corners + 30 + 35 * torch.rand(target_count, 2)], dim=1)

    targets = Targets(true_boxes[None], torch.eye(5)[labels][None], torch.ones(1, target_count, dtype=torch.bool))
    positive_mask, target_indices, _ = assign_targets(conf[None], cls[None], box[None], centres, strides, targets)
    scores = (cls.sigmoid() * conf.sigmoid()).sqrt()
    priors = torch.cat([centres, strides, strides], dim=1)
    expected = SimOTAAssigner(iou_calculator=dict(type="mmdet.BboxOverlaps2D")).assign(
        InstanceData(bboxes=box, scores=scores, priors=priors), InstanceData(bboxes=true_boxes, labels=labels)
    )
    assert torch.equal((target_indices[0] + 1) * positive_mask[0], expected.gt_inds)
