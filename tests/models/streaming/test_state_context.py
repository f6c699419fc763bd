import torch
from hypothesis import given
from hypothesis import strategies as st

from mmedge.models.streaming.state_context import StateContext


@given(st.lists(st.integers(1, 5), min_size=1, max_size=5), st.integers(1, 3), st.integers(1, 4), st.integers(1, 2))
def test_stack_recent_values_is_independent_of_chunking(chunk_lengths, interval, value_count, batch_size):
    values = torch.arange(sum(chunk_lengths) * batch_size).reshape(-1, batch_size, 1)
    state, outputs = None, []
    for chunk in values.split(chunk_lengths):
        context = StateContext(state, len(chunk), interval)
        outputs.append(context.stack_recent_values("x", chunk.flatten(0, 1), value_count))
        state = context.next_state
    frame_indices = (torch.arange(len(values))[:, None] - interval * torch.arange(value_count).flip(0)).clamp(min=0)
    assert torch.equal(torch.cat(outputs), values[frame_indices].transpose(1, 2).flatten(0, 1))
