import torch
from mmaction.models import MobileNetV2


def test_mmaction_backbone_imports_and_runs():
    assert MobileNetV2()(torch.rand(2, 3, 64, 64)).shape == (2, 1280, 2, 2)
