import numpy as np
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from mmaction.registry import MODELS
from torchvision.ops import roi_align

from mmedge.core.scores import pool_boxes


@settings(max_examples=30)
@given(st.integers(1, 9), st.integers(1, 9), st.integers(1, 4), st.lists(st.floats(0, 1), min_size=4, max_size=4))
@torch.no_grad()
def test_per_person_head_pooled_logits_equal_classified_roi_align_features(height, width, bands, coordinates):
    torch.manual_seed(0)
    head = MODELS.build(dict(type="PerPersonHead", in_channels=6, num_classes=5, bands=bands)).eval()
    features = torch.rand(1, 6, height, width)
    weight = head.classifier.weight.normal_().view(bands, 5, 6)
    box = np.sort(np.reshape(coordinates, (2, 2)), axis=0).reshape(1, 4)
    roi = torch.tensor(box * [width, height, width, height]).float()
    pooled = roi_align(features, [roi], (bands, 1), sampling_ratio=96, aligned=True)
    expected = torch.einsum("kcf,fk->c", weight, pooled[0, :, :, 0]) / bands + head.classifier.bias.mean()
    actual = pool_boxes(head(features, None)[0].numpy(), box * [640, 360, 640, 360], (640, 360))
    np.testing.assert_allclose(actual[0], expected, atol=5e-3)
