"""Gives stateless layers access to a stream's state."""

import torch
from torch import Tensor

type State = dict[str, Tensor]


class StateContext:
    """The input and output state of one model call on `step_count` frames.

    Tensors are time-major: the rows of frame 0, then those of frame 1, and so on. `state` is None at the start of a
    stream. Temporal neighbours are `interval` steps apart. A training clip has `window_length` such frames, and layers
    with unbounded memory limit it to that length.
    """

    def __init__(self, state: State | None, step_count: int, interval: int = 1, window_length: int = 1) -> None:
        self.state = state or {}
        self.step_count = step_count
        self.interval = interval
        self.window_length = window_length
        self.next_state: State = {}
        self.zero_initialized_names: set[str] = set()

    def _get_history(self, name: str, value: Tensor, interval_count: int) -> Tensor:
        """Return the stored history or, in a new stream, the first frame repeated for `interval_count` intervals."""
        if name in self.state:
            return self.state[name]
        return torch.cat([value[: len(value) // self.step_count]] * interval_count * self.interval)

    def _append_to_history(self, name: str, history: Tensor, value: Tensor) -> Tensor:
        """Return `history` followed by `value`, and store its last `len(history)` rows as the next state."""
        sequence = torch.cat([history, value])
        self.next_state[name] = sequence[len(value) :]
        return sequence

    def get_previous_values(self, name: str, value: Tensor) -> Tensor:
        """Return `value` delayed by one interval."""
        history = self._get_history(name, value, 1)
        if len(history) == len(value):
            self.next_state[name] = value
            return history
        return self._append_to_history(name, history, value)[: len(value)]

    def stack_recent_values(self, name: str, value: Tensor, count: int) -> Tensor:
        """Return (rows, count, ...): each frame's last `count` values, one interval apart, oldest first."""
        if count == 1:
            return value[:, None]
        row_count = len(value)
        sequence = self._append_to_history(name, self._get_history(name, value, count - 1), value)
        if len(sequence) == count:  # one frame of one stream needs no copy
            return sequence[None]
        stride = row_count // self.step_count * self.interval
        return torch.stack([sequence[index * stride : index * stride + row_count] for index in range(count)], dim=1)

    def get_next_values(self, value: Tensor) -> Tensor:
        """Return `value` advanced by one frame, with the last frame repeated."""
        batch_size = len(value) // self.step_count
        return torch.cat([value[batch_size:], value[-batch_size:]])

    def get_state_or_zeros(self, name: str, shape: tuple[int, ...], like: Tensor) -> Tensor:
        """Return the previous call's `next_state[name]`, or zeros of `shape` at the start of a stream."""
        self.zero_initialized_names.add(name)
        return self.state[name] if name in self.state else like.new_zeros(shape)
