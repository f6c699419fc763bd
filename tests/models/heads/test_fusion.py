import pytest
import torch
from mmengine.structures import InstanceData

from mmedge.data.annotations.schema import UNKNOWN_LABEL
from mmedge.models.heads.fusion import DenseOutput, FusionHead

POINT_COUNT = 21  # the anchor points of a 32x32 input
CLASS_COUNT = 21


@pytest.mark.parametrize(("label", "has_class_gradient"), [(UNKNOWN_LABEL, False), (0, True)])
def test_loss_trains_box_but_not_classes_of_person_with_unknown_actions(label, has_class_gradient):
    head = FusionHead(in_channels=4, motion_channels=4, num_classes=CLASS_COUNT, width=4, activation="relu")
    box = torch.tensor([[4.0, 4, 28, 28]])
    conf, cls, offsets = (torch.zeros(1, POINT_COUNT, width, requires_grad=True) for width in (1, CLASS_COUNT, 4))
    gt_instances = InstanceData(bboxes=box, labels=torch.full((1, CLASS_COUNT), float(label)))
    losses = head.loss(DenseOutput(conf, cls, offsets + box + 1), [gt_instances], 32, 32)
    sum(losses.values()).backward()
    assert (conf.grad < 0).any() and offsets.grad.any()
    assert cls.grad.any() == has_class_gradient
