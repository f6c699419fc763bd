"""Samples short video segments from a config's dataset, for calibration and scoring."""

from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any

import numpy as np
from mmaction.registry import DATASETS
from mmengine import DefaultScope

from mmedge.datasets.base import OrderedDataset
from mmedge.datasets.transforms.clip import Results
from mmedge.datasets.wrappers import unwrap_datasets
from mmedge.deploy.clip_format import ClipFormat
from mmedge.utils.errors import MMEdgeError

_SEGMENT_SECONDS = 2.0
_TRAINING_ONLY_KEYS = ("balanced", "frame_pool", "most_seconds")


class VideoSegmentLoader:
    """Yields segments in a seeded random order.

    A segment is an iterator over the samples of consecutive key frames. Each sample includes the preceding frames.
    """

    def __init__(self, loader_config: Mapping[str, Any], clip_format: ClipFormat, context_frame_count: int) -> None:
        dataset_config = unwrap_datasets(loader_config["dataset"])[0]
        config = {key: value for key, value in dataset_config.items() if key not in _TRAINING_ONLY_KEYS}
        dataset_type = config.get("type", "")
        if not issubclass(DATASETS.get(dataset_type) or object, OrderedDataset):
            raise MMEdgeError(f"dataset.type must be an mmedge dataset, got {dataset_type!r}.")
        history_seconds = max(context_frame_count / clip_format.fps, 1)
        pipeline = [dict(type="LoadStream", history=history_seconds), dict(type="StretchClip", size=clip_format.size)]
        with DefaultScope.overwrite_default_scope("mmaction"):
            self._dataset = dataset = DATASETS.build(dict(config, pipeline=pipeline, test_mode=True))
        self.classes: list[str] = list(dataset.metainfo["classes"])

        def get_segment_key(index: int) -> tuple[str, float]:
            info = dataset.get_raw_data_info(index)
            return info["video_id"], info["time"] // _SEGMENT_SECONDS

        self._segments = [list(indices) for _, indices in groupby(range(len(dataset)), get_segment_key)]

    def __iter__(self) -> Iterator[Iterator[Results]]:
        for segment_index in np.random.default_rng(0).permutation(len(self._segments)):
            yield self._load_samples(self._segments[segment_index])

    def _load_samples(self, indices: list[int]) -> Iterator[Results]:
        for index in indices:
            info = self._dataset.get_data_info(index)
            yield self._dataset.pipeline(dict(info, since=None) if index == indices[0] else info)
