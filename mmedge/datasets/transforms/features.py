"""Substitutes a backbone's cached feature maps for a video's frames."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from mmcv.transforms import BaseTransform

from mmedge.datasets.transforms.clip import Results
from mmedge.video.random_access import ConstantRateSource


@dataclass(frozen=True)
class _FeatureMapSource(ConstantRateSource):
    feature_maps: np.ndarray  # (T, h, w, C)

    def read_image(self, index: int) -> np.ndarray:
        return self.feature_maps[index].astype(np.float32)


class UseFeatures(BaseTransform):
    """Make the loading transform, which must follow, read a random one of the video's files in `paths_by_video`."""

    def __init__(self, paths_by_video: dict[str, list[Path]], fps: float) -> None:
        self.paths_by_video = paths_by_video
        self.fps = fps

    def transform(self, results: Results) -> Results:
        paths = self.paths_by_video[results["video_id"]]
        path = paths[np.random.randint(len(paths))]
        feature_maps = np.load(path, mmap_mode="r")
        source = _FeatureMapSource(path, self.fps, len(feature_maps), feature_maps)
        return dict(results, frame_source=source, input_kind="features")
