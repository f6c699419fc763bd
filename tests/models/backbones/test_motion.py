import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from mmedge.models.backbones.motion import FlowBackbone
from mmedge.models.streaming.state_context import StateContext


def generate_moving_pattern(dx, dy, frame_count):
    """Return (frame_count, 3, 64, 96) images of a smooth pattern that moves by `dx` and `dy` pixels per frame."""
    time, y, x = torch.meshgrid(*map(torch.arange, (frame_count, 64, 96)), indexing="ij")
    x, y = x - dx * time, y - dy * time
    return (128 + 60 * (x / 3).sin() + 60 * (y / 3.5).cos())[:, None].expand(-1, 3, -1, -1)


@given(st.floats(-1.5, 1.5), st.floats(-1.5, 1.5))
def test_flow_measures_displacement_and_is_zero_on_first_frame(dx, dy):
    frames = generate_moving_pattern(dx, dy, frame_count=2)
    first_flow, second_flow = FlowBackbone(history=1).compute_flow_history(frames, StateContext(None, step_count=2))
    assert not first_flow.any()
    displacement = second_flow[:2, 2:-2, 2:-2].atanh().flatten(1).median(dim=1).values
    np.testing.assert_allclose(displacement, [dx, dy], rtol=0.2, atol=0.05)


def test_flow_is_zero_without_cache():
    frames = generate_moving_pattern(1, 1, frame_count=3)
    assert not FlowBackbone(cached=False).compute_flow_history(frames, StateContext(None, step_count=3)).any()
