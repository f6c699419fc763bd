import sys

import pytest
import torch
import torchvision
from mmcv import ops
from mmdet.models import CSPDarknet


def test_mmdet_backbone_imports_and_runs():
    assert len(CSPDarknet(deepen_factor=0.33, widen_factor=0.25)(torch.rand(2, 3, 64, 64))) == 3


def test_nms_suppresses_overlapping_box():
    boxes = torch.tensor([[0.0, 0, 10, 10], [1, 1, 11, 11], [20, 20, 30, 30]])
    assert ops.nms(boxes, torch.tensor([0.5, 0.9, 0.7]), 0.5)[1].tolist() == [1, 2]


def test_roi_align_matches_torchvision_values_and_gradients():
    features = torch.rand(1, 2, 8, 8, requires_grad=True)
    rois = torch.tensor([[0, 1.0, 2, 12, 9]])
    actual = ops.RoIAlign(3, spatial_scale=0.5, sampling_ratio=2)(features, rois)
    expected = torchvision.ops.roi_align(features, rois, 3, 0.5, 2, aligned=True)
    torch.testing.assert_close(actual, expected)
    torch.testing.assert_close(*(torch.autograd.grad(output.square().sum(), features) for output in (actual, expected)))


@pytest.mark.skipif(hasattr(sys.modules["mmcv._ext"], "__file__"), reason="this mmcv is compiled")
def test_unsupported_operator_raises_with_install_instructions():
    with pytest.raises(NotImplementedError, match="needs compiled mmcv"):
        ops.bbox_overlaps(torch.rand(1, 4), torch.rand(1, 4))
