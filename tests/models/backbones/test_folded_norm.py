import pytest
import torch
from mmaction.registry import MODELS

from mmedge.models.streaming.state_context import StateContext


@pytest.mark.parametrize("name", ["mobilenetv2_035", "resnet10t"])
def test_folding_preserves_features_and_gradients(name):
    torch.manual_seed(0)
    backbone = MODELS.build(dict(type="ImageBackbone", name=name, fixed_statistics=True))
    for module in backbone.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            for tensor in (module.running_mean, module.running_var, module.weight, module.bias):
                tensor.data.uniform_(0.2, 0.6)
    frames = 255 * torch.rand(2, 3, 64, 64)
    results = []
    for training in (True, False):
        features = backbone.train(training)(frames, StateContext(None, 2))
        results.append([features, *torch.autograd.grad(features.mean(), list(backbone.parameters()))])
    for folded, unfolded in zip(*results, strict=True):
        assert (folded - unfolded).abs().max() <= 1e-2 * unfolded.abs().max()
