import numpy as np
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from mmaction.registry import MODELS

from mmedge.models.backbones.shared_stem import find_first_occurrences, run_shared_stem


@settings(max_examples=8)
@given(st.lists(st.integers(0, 2), min_size=2, max_size=5), st.integers(1, 9), st.booleans())
@torch.no_grad()
def test_shared_stem_matches_separate_evaluation_of_each_clip(start_offsets, clip_length, use_resnext):
    torch.manual_seed(0)
    config = dict(type="ResNeXt3d", depths=[1] * 4) if use_resnext else dict(type="ShuffleNet", dims=3)
    backbone = MODELS.build(config).eval()
    backbone.stem.norm.running_mean.normal_()
    backbone.stem.norm.weight.normal_()
    video = torch.randn(3, sum(start_offsets) + clip_length, 16, 12)
    clips = torch.stack([video[:, start : start + clip_length] for start in np.cumsum(start_offsets)])
    occurrences = find_first_occurrences(clips)
    unique_frame_count = sum(1 if offset == 1 else clip_length for offset in [0, *start_offsets[1:]])
    assert len(set().union(*occurrences)) == unique_frame_count
    expected = backbone.pool(backbone.stem(clips))
    torch.testing.assert_close(run_shared_stem(backbone.stem, clips, occurrences), expected, atol=1e-4, rtol=1e-4)
