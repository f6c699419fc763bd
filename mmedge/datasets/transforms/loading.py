"""Transforms that load a key frame's images, as a clip or as the next segment of a stream."""

import math
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
from mmaction.registry import TRANSFORMS
from mmcv.transforms import BaseTransform

from mmedge.core.scheduler import EARLY_TOLERANCE, TIMESTAMP_TOLERANCE_SECONDS
from mmedge.datasets.frame_pool import PooledVideoSource
from mmedge.datasets.transforms.clip import Results, map_images
from mmedge.utils.file_signature import get_file_signature
from mmedge.video.random_access import VideoFileSource
from mmedge.video.reader import VideoFile
from mmedge.video.resize import resize_image


@lru_cache(maxsize=2**14)
def _read_sample_aspect_ratio(path: Path, file_signature: object) -> float:
    """Return the sample aspect ratio of the upright frames of the video at `path`."""
    with VideoFile(path) as video:
        return 1.0 if video.stored_aspect_ratio == 1 else float(next(iter(video)).sample_aspect_ratio)


def _set_images(results: Results, images: list[np.ndarray], key_index: int) -> None:
    """Store `images` in `results`, and convert its boxes to the pixel coordinates of the image at `key_index`."""
    height, width = images[key_index].shape[:2]
    results.setdefault("gt_frames", np.full(len(results["gt_bboxes"]), key_index))
    source = results["frame_source"]
    box_extent = (width, height)
    if isinstance(source, PooledVideoSource):  # its images may be downscaled
        box_extent = source.get_source_size(results["time"] + TIMESTAMP_TOLERANCE_SECONDS)
    results["source_aspect_ratio"] = box_extent[0] / box_extent[1]
    if isinstance(source, VideoFileSource):
        results["source_aspect_ratio"] *= _read_sample_aspect_ratio(source.path, get_file_signature(source.path))
    scale = np.divide((width, height), 1 if results["boxes_are_fractions"] else box_extent, dtype=np.float32)
    for key in {"gt_bboxes", "person_boxes"} & results.keys():
        results[key] = results[key] * np.tile(scale, 2)
    # Evaluation needs the ground truth from before the geometric transforms.
    truth = dict(boxes=results["gt_bboxes"], labels=results["gt_labels"], ids=np.array(results["person_ids"], int))
    results.update(imgs=images, ori_shape=(height, width), truth=truth, key_index=key_index)
    map_images(results, lambda image: resize_image(image, (width, height)))  # the resolution can change mid-video


@TRANSFORMS.register_module()
class LoadClip(BaseTransform):
    """Load `lead_in + clip_len` frames at `fps`, independently of the video's frame rate.

    `key_index` is the key frame's index after the lead-in. The frame period is multiplied by a random element of
    `intervals`. Outside the video, its first or last frame repeats.

    With `every_frame`, the boxes of the clip's other labelled frames are loaded too, `results["labelled"]` has those
    frames' indices, and a clip that would start before the video is shifted forward.
    """

    def __init__(
        self,
        *,
        clip_len: int,
        fps: float,
        intervals: Sequence[float] = (1,),
        key_index: int = -1,
        lead_in: int = 0,
        every_frame: bool = False,
    ) -> None:
        self.clip_len, self.fps, self.intervals = clip_len, fps, intervals
        self.key_index, self.lead_in, self.every_frame = key_index % clip_len, lead_in, every_frame

    def get_time_range(self, key_time: float) -> tuple[float, float]:
        """Return the start and end, in seconds, of the longest clip for the key frame at `key_time`."""
        period = max(self.intervals) / self.fps
        start_time = max(key_time - (self.lead_in + self.key_index) * period, 0)
        return start_time, start_time + (self.lead_in + self.clip_len - 1) * period + 1 / self.fps

    def transform(self, results: Results) -> Results:
        period = np.random.choice(self.intervals) / self.fps
        key_index = self.lead_in + self.key_index
        if "time" not in results:  # a video-level label applies to any key frame
            max_time = max(results["duration"] - (self.clip_len - 1 - self.key_index) * period, 0)
            results["time"] = np.random.uniform(min(self.key_index * period, max_time), max_time)
        elif self.every_frame:
            preceding_count = math.floor(results["time"] / period + TIMESTAMP_TOLERANCE_SECONDS)
            key_index = max(min(key_index, preceding_count), self.lead_in)
        times = results["time"] + (np.arange(self.lead_in + self.clip_len) - key_index) * period
        if self.every_frame and "get_neighbor_labels" in results:
            self._add_neighbor_labels(results, times, key_index)
        times += np.where(np.arange(len(times)) == key_index, TIMESTAMP_TOLERANCE_SECONDS, EARLY_TOLERANCE / self.fps)
        _set_images(results, results["frame_source"].read_images_at(times.tolist()), key_index)
        results["lead_in"] = self.lead_in
        return results

    def _add_neighbor_labels(self, results: Results, times: np.ndarray, key_index: int) -> None:
        """Assign to each of `times` the labels of a preceding key frame that is less than `1 / fps` older."""
        max_times = times + EARLY_TOLERANCE / self.fps
        labels_by_index = {key_index: results}
        for neighbor in results["get_neighbor_labels"](max_times[0] - 1 / self.fps, max_times[-1]):
            index = int(np.searchsorted(max_times, neighbor["time"]))
            if index != key_index and max_times[index] - neighbor["time"] < 1 / self.fps:
                labels_by_index[index] = neighbor
        box_counts = [len(labels["gt_bboxes"]) for labels in labels_by_index.values()]
        results.update(
            gt_bboxes=np.concatenate([labels["gt_bboxes"] for labels in labels_by_index.values()]),
            gt_labels=np.concatenate([labels["gt_labels"] for labels in labels_by_index.values()]),
            gt_frames=np.repeat(list(labels_by_index), box_counts),
            labelled=sorted(labels_by_index),
        )


@TRANSFORMS.register_module()
class LoadStream(BaseTransform):
    """Load every frame since the video's previous key frame, and store their timestamps in `results["times"]`.

    If that key frame is more than `history` seconds earlier, the stream restarts `history` seconds before this one.
    """

    def __init__(self, *, history: float) -> None:
        self.history_seconds = history

    def transform(self, results: Results) -> Results:
        start_time, end_time = results["since"], results["time"]
        if start_time is None or end_time - start_time > self.history_seconds:
            results["since"] = None
            start_time = end_time - self.history_seconds
        results["times"], images = results["frame_source"].read_images_between(
            start_time + TIMESTAMP_TOLERANCE_SECONDS, end_time + TIMESTAMP_TOLERANCE_SECONDS
        )
        _set_images(results, images, len(images) - 1)
        return results
