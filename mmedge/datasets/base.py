"""The base class of mmedge's datasets."""

from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

from mmengine.dataset import BaseDataset


def _create_empty_dataset[T](dataset_class: type[T]) -> T:
    """Start unpickling a dataset. A spawn or forkserver worker has not run the config's `custom_imports`."""
    import_module("mmedge.plugin")
    return object.__new__(dataset_class)


class OrderedDataset(BaseDataset):
    """A dataset whose samples are grouped by video and sorted by time, so that each video can be streamed."""

    video_paths: dict[str, Path]  # by video id

    def __reduce__(self) -> tuple[Any, ...]:
        """Apply the plugin's patches in the unpickling process before it imports the pipeline's transforms."""
        return _create_empty_dataset, (type(self),), vars(self)

    def get_raw_data_info(self, index: int) -> dict[str, Any]:
        """Return the sample as `load_data_list` stored it."""
        return super().get_data_info(index)

    def get_video_id(self, index: int) -> str:
        return self.get_raw_data_info(index)["video_id"]

    def iterate_neighbors(self, index: int, direction: int) -> Iterator[dict[str, Any]]:
        """Yield the same video's earlier (`direction` -1) or later (1) raw samples, nearest first."""
        video_id = self.get_video_id(index)
        index = index % len(self) + direction
        while 0 <= index < len(self) and (info := self.get_raw_data_info(index))["video_id"] == video_id:
            yield info
            index += direction

    def get_data_info(self, idx: int) -> dict[str, Any]:
        """Add `since`: the time of the video's previous sample, or None for its first sample."""
        return dict(self.get_raw_data_info(idx), since=next(self.iterate_neighbors(idx, -1), {}).get("time"))
