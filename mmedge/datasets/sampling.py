"""Selection of key frames for training and for validation."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from mmedge.data.annotations.schema import KeyFrame

_MAX_IDLE_FRACTION = 0.25  # of the sampled frames
_IDLE_STRATUM = -1
_WINDOW_SECONDS = 4
_NEIGHBOR_RADIUS = 100  # samples in either direction
_NEIGHBOR_CANDIDATE_COUNT = 8


def compute_balanced_weights(frames: Sequence[KeyFrame]) -> np.ndarray:
    """Return a sampling weight for each of `frames`.

    An action's total weight is proportional to the square root of its frame count. Frames without an action get at
    most `_MAX_IDLE_FRACTION` of the total.
    """
    frame_actions = [set().union(*(person.actions for person in frame.people)) for frame in frames]
    action_counts = Counter(action for actions in frame_actions for action in actions)
    rarest_counts = [min((action_counts[action] for action in actions), default=np.inf) for actions in frame_actions]
    weights = np.array(rarest_counts) ** -0.5
    if (is_idle := weights == 0).any():
        idle_fraction = min(is_idle.mean(), _MAX_IDLE_FRACTION)
        weights[is_idle] = (weights.sum() or 1) * idle_fraction / (1 - idle_fraction) / is_idle.sum()
    return weights


def select_stratified_frames(frames: Sequence[KeyFrame], max_seconds: float) -> list[KeyFrame]:
    """Return the frames of short windows that total about `max_seconds`, stratified by action and idle time."""
    windows: dict[tuple[str, int], list[KeyFrame]] = defaultdict(list)
    for frame in frames:
        windows[frame.video, int(frame.time // _WINDOW_SECONDS)].append(frame)
    if len(windows) * _WINDOW_SECONDS <= max_seconds:
        return list(frames)
    strata: dict[int, list[int]] = defaultdict(list)  # window indices by action
    for window_index, window in enumerate(windows.values()):
        actions = {action for frame in window for person in frame.people for action in person.actions}
        for action in actions or [_IDLE_STRATUM]:
            strata[action].append(window_index)
    windows_per_stratum = max(round(max_seconds / _WINDOW_SECONDS / len(strata)), 1)
    selected_indices = {
        window_indices[int((bin_index + 0.5) * len(window_indices) / windows_per_stratum)]
        for window_indices in strata.values()
        for bin_index in range(windows_per_stratum)
    }
    return [frame for index, window in enumerate(windows.values()) if index in selected_indices for frame in window]


class CachedSampleSelector:
    """When the decode budget is exhausted, replace an uncached sample with a cached one near an earlier sample."""

    def __init__(self, is_cached: Callable[[int], bool]) -> None:
        self._is_cached = is_cached
        self._decoded_indices: list[int] = []

    def select_index(self, index: int, sample_count: int, may_decode: bool) -> int:
        """Return `index` if it is cached or `may_decode` is true, and otherwise a cached index if there is one."""
        if may_decode:
            if not self._is_cached(index):
                self._decoded_indices.append(index)
            return index
        while self._decoded_indices and not self._is_cached(index):
            position = np.random.randint(len(self._decoded_indices))
            if self._is_cached(earlier_index := self._decoded_indices[position]):
                offsets = np.random.randint(-_NEIGHBOR_RADIUS, _NEIGHBOR_RADIUS + 1, _NEIGHBOR_CANDIDATE_COUNT)
                candidate_indices = (earlier_index + offsets) % sample_count
                return next(filter(self._is_cached, candidate_indices.tolist()), earlier_index)
            del self._decoded_indices[position]
        return self.select_index(index, sample_count, may_decode=True)
