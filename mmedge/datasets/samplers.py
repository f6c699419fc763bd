"""Samplers that order a dataset for streaming."""

from collections.abc import Iterator
from itertools import groupby

from mmaction.registry import DATA_SAMPLERS
from mmengine.dist import get_dist_info
from torch.utils.data import Sampler

from mmedge.datasets.base import OrderedDataset


@DATA_SAMPLERS.register_module()
class VideoSampler(Sampler[int]):
    """Yield indices in order. In a distributed run, assign each whole video to the rank with the fewest samples."""

    def __init__(self, dataset: OrderedDataset, seed: int | None = None) -> None:
        rank, world_size = get_dist_info()
        indices_by_rank: list[list[int]] = [[] for _ in range(world_size)]
        for _, video_indices in groupby(range(len(dataset)), dataset.get_video_id):
            min(indices_by_rank, key=len).extend(video_indices)
        self._indices = indices_by_rank[rank]

    def __iter__(self) -> Iterator[int]:
        return iter(self._indices)

    def __len__(self) -> int:
        return len(self._indices)
