"""Mosaic augmentation, which composes a training clip from crops of several clips."""

from collections.abc import Sequence

import cv2
import numpy as np
from mmaction.registry import TRANSFORMS
from mmcv.transforms import BaseTransform

from mmedge.core.boxes import compute_area, compute_iou, scale_about_center
from mmedge.data.annotations.schema import UNKNOWN_LABEL
from mmedge.datasets.transforms.clip import Results, get_source_aspect_ratio
from mmedge.utils.errors import MMEdgeError
from mmedge.video.model_input import BAR_VALUE, compute_content_fraction

_MIN_PERSON_VISIBILITY = 0.15  # a box with a smaller visible fraction is dropped
_MIN_ACTION_VISIBILITY = 0.5  # a box with a smaller visible fraction gets unknown action labels
_EMPTY_WINDOW_ATTEMPTS = 30
_EMPTY_WINDOW_SCALE_RANGE = (0.25, 0.7)  # relative to the image size


def _sample_log_uniform(low: float, high: float) -> float:
    return float(np.exp(np.random.uniform(np.log(low), np.log(high))))


def _map_boxes(boxes: np.ndarray, source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Apply to `boxes` the scale and translation that map the box `source` to the box `target`."""
    scale = np.tile((target[2:] - target[:2]) / (source[2:] - source[:2]), 2)
    return (boxes - np.tile(source[:2], 2)) * scale + np.tile(target[:2], 2)


def _clip_boxes(boxes: np.ndarray, window: np.ndarray) -> np.ndarray:
    return boxes.clip(np.tile(window[:2], 2), np.tile(window[2:], 2))


def find_empty_window(boxes: np.ndarray, image_size: np.ndarray, rng: np.random.Generator) -> np.ndarray | None:
    """Return a large (x1, y1, x2, y2) window within `image_size` (W, H) that overlaps none of `boxes`, or None."""
    window_sizes = rng.uniform(*_EMPTY_WINDOW_SCALE_RANGE, (_EMPTY_WINDOW_ATTEMPTS, 2)) * image_size
    origins = rng.uniform(0, image_size - window_sizes)
    windows = np.hstack([origins, origins + window_sizes])
    windows = windows[~compute_iou(windows[:, None], boxes).any(axis=1)]
    return windows[compute_area(windows).argmax()] if len(windows) else None


@TRANSFORMS.register_module()
class MosaicClip(BaseTransform):
    """Compose a clip of `size` (width, height): with probability `chance` from four clips, and otherwise from one.

    Each tile is scaled by a factor in the range `zoom`, and its aspect ratio by one in the range `stretch`. With
    probability `empty_chance`, a tile is a crop without boxes, which is correct only if every person is labelled.
    A portrait clip is first padded with the runtime's black bars. This transform must directly follow `LoadClip`.
    """

    def __init__(
        self,
        *,
        size: Sequence[int],
        chance: float = 0.5,
        zoom: Sequence[float] = (0.6, 1.5),
        stretch: Sequence[float] = (0.7, 1.3),
        empty_chance: float = 0,
    ) -> None:
        self.size = (size[0], size[1])
        self.mosaic_probability, self.empty_probability = chance, empty_chance
        self.zoom_range, self.aspect_range = zoom, stretch

    def transform(self, results: Results) -> Results:
        if "labelled" not in results:
            raise MMEdgeError("MosaicClip needs an ActionBoxDataset, and a model that computes a loss on every frame.")
        width, height = self.size
        clips, tiles = [results], [(0, 0, width, height)]
        if np.random.rand() < self.mosaic_probability:
            x, y = (np.random.uniform(0.35, 0.65, 2) * self.size).astype(int)
            tiles = [(0, 0, x, y), (x, 0, width, y), (0, y, x, height), (x, y, width, height)]
            other_clips = (results["load_random_clip"]() for _ in tiles[1:])
            # A clip near the start of its video may have no labels at this clip's key index.
            clips += [clip if results["key_index"] in clip["labelled"] else results for clip in other_clips]
        canvas = np.full((len(results["imgs"]), height, width, 3), np.random.randint(256), np.uint8)
        instances = [self._paste_tile(clip, np.array(tile), canvas) for clip, tile in zip(clips, tiles, strict=True)]
        boxes, labels, frame_indices = map(np.concatenate, zip(*instances, strict=True))
        labelled_indices = sorted(set.intersection(*(set(clip["labelled"]) for clip in clips)))
        results.update(imgs=list(canvas), img_shape=(height, width), labelled=labelled_indices)
        results["source_aspect_ratio"] = width / height  # a later StretchClip must not add bars again
        return results | dict(gt_bboxes=boxes.astype(np.float32), gt_labels=labels, gt_frames=frame_indices)

    def _sample_window(self, clip: Results, padded_bounds: np.ndarray, tile_size: np.ndarray) -> np.ndarray:
        """Return the (x1, y1, x2, y2) crop of `clip` for a tile. It may extend beyond `padded_bounds`."""
        image_size = np.array(clip["img_shape"][::-1])
        if np.random.rand() < self.empty_probability:
            window = find_empty_window(clip["gt_bboxes"], image_size, np.random.default_rng(np.random.randint(2**31)))
            if window is not None:
                return window
        tile_fraction = tile_size / self.size  # keeps the aspect ratio of people in a narrow tile
        aspect_factors = np.sqrt(_sample_log_uniform(*self.aspect_range)) ** np.array([1, -1])
        zoom = _sample_log_uniform(*self.zoom_range)
        padded_size = padded_bounds[2:] - padded_bounds[:2]
        window_size = padded_size * tile_fraction / np.sqrt(tile_fraction.prod()) / zoom / aspect_factors
        origin = padded_bounds[:2] + np.random.uniform(0, 1, 2) * (padded_size - window_size)
        origin += np.random.uniform(-0.08, 0.08, 2) * padded_size
        return np.concatenate([origin, origin + window_size])

    def _paste_tile(self, clip: Results, tile: np.ndarray, canvas: np.ndarray) -> tuple[np.ndarray, ...]:
        """Draw `clip` into `tile` of the (T, H, W, 3) `canvas`, and return its boxes, labels and frame indices."""
        bounds = np.array([0, 0, *clip["img_shape"][::-1]])
        content_fraction = compute_content_fraction(get_source_aspect_ratio(clip), self.size)
        padded_bounds = scale_about_center(bounds, 1 / content_fraction, bounds[2])
        window = self._sample_window(clip, padded_bounds, tile[2:] - tile[:2]).round().astype(int)
        if content_fraction < 1:
            left, top, right, bottom = _clip_boxes(_map_boxes(padded_bounds, window, tile).round().astype(int), tile)
            canvas[:, top:bottom, left:right] = BAR_VALUE
        source = _clip_boxes(window, bounds)
        target = _clip_boxes(_map_boxes(source, window, tile).round().astype(int), tile)
        if (target[2:] <= target[:2]).any():
            return clip["gt_bboxes"][:0], clip["gt_labels"][:0], clip["gt_frames"][:0]
        for image, region in zip(clip["imgs"], canvas[:, target[1] : target[3], target[0] : target[2]], strict=True):
            crop = image[source[1] : source[3], source[0] : source[2]]
            while min(np.divide(crop.shape[:2], region.shape[:2])) > 2:  # a larger factor in one pass would alias
                crop = cv2.resize(crop, None, fx=0.5, fy=0.5)
            region[:] = cv2.resize(crop, region.shape[1::-1])

        boxes = _clip_boxes(clip["gt_bboxes"], source)
        visibility = compute_area(boxes) / compute_area(clip["gt_bboxes"]).clip(min=1)
        labels = np.where(visibility[:, None] < _MIN_ACTION_VISIBILITY, np.float32(UNKNOWN_LABEL), clip["gt_labels"])
        boxes = _map_boxes(boxes, source, target)
        return tuple(values[visibility >= _MIN_PERSON_VISIBILITY] for values in (boxes, labels, clip["gt_frames"]))
