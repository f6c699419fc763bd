"""Transforms of `results["imgs"]`, a list of (H, W, 3) RGB arrays. Random parameters are sampled once per clip."""

from collections.abc import Callable, Sequence
from typing import Any

import cv2
import numpy as np
import torch
from mmaction.registry import TRANSFORMS
from mmaction.structures import ActionDataSample
from mmcv.transforms import BaseTransform
from mmengine.structures import InstanceData
from PIL import Image

from mmedge.core.boxes import scale_about_center
from mmedge.video.frame import Frame, ReformatterCache
from mmedge.video.model_input import compute_content_fraction, create_model_input

type Results = dict[str, Any]

_SAMPLE_KEYS = ("video_id", "frame", "time", "truth", "person_boxes", "input_kind")
_GEOMETRY_KEYS = ("ori_shape", "img_shape", "content_fraction")
_TEMPORAL_KEYS = ("key_index", "lead_in", "labelled", "since", "times")  # the key frame's position in a clip or stream


def map_images(results: Results, transform_image: Callable[[np.ndarray], np.ndarray]) -> None:
    """Apply `transform_image` to `results["imgs"]`, once per distinct array, and update `img_shape`."""
    images_by_id = {id(image): image for image in results["imgs"]}
    outputs_by_id = {image_id: transform_image(image) for image_id, image in images_by_id.items()}
    results["imgs"] = [outputs_by_id[id(image)] for image in results["imgs"]]
    results["img_shape"] = results["imgs"][-1].shape[:2]


def get_source_aspect_ratio(results: Results) -> float:
    """Return the displayed width / height of the video that `results["imgs"]` come from, before any augmentation."""
    height, width = results.get("ori_shape") or results["img_shape"]
    return results.get("source_aspect_ratio", width / height)


@TRANSFORMS.register_module()
class JitterEdges(BaseTransform):
    """Crop or pad each edge by up to `ratio` of the image size. Padding is black."""

    def __init__(self, *, ratio: float = 0.2) -> None:
        self.ratio = ratio

    def transform(self, results: Results) -> Results:
        height, width = results["img_shape"]
        max_offsets = (self.ratio * np.array([width, height] * 2)).astype(int)
        offsets = np.random.randint(-max_offsets, max_offsets + 1)
        left, top, right, bottom = (offsets + np.array([0, 0, width, height])).tolist()
        map_images(results, lambda image: np.asarray(Image.fromarray(image).crop((left, top, right, bottom))))
        results["gt_bboxes"] = results["gt_bboxes"] - np.array([left, top] * 2, np.float32)
        return results


@TRANSFORMS.register_module()
class JitterBoxes(BaseTransform):
    """Move each box edge by up to `ratio` of the box size, to simulate a person detector's error."""

    def __init__(self, *, ratio: float = 0.1) -> None:
        self.ratio = ratio

    def transform(self, results: Results) -> Results:
        boxes = results["gt_bboxes"]
        offsets = np.tile(boxes[:, 2:] - boxes[:, :2], 2) * np.random.uniform(-self.ratio, self.ratio, boxes.shape)
        results["gt_bboxes"] = (boxes + offsets).astype(np.float32)
        return results


@TRANSFORMS.register_module()
class StretchClip(BaseTransform):
    """Resize to `size` (width, height) as the runtime does: stretch the clip, between black bars if it is portrait.

    The source video determines the bars, so that a preceding crop still varies the proportions of people.
    """

    def __init__(self, *, size: Sequence[int]) -> None:
        self.size = (size[0], size[1])
        # The previous clip's (input, output) pairs by input id. Consecutive clips share all but one image.
        self._previous_pairs: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def transform(self, results: Results) -> Results:
        scale = np.divide(self.size, results["img_shape"][::-1], dtype=np.float32)
        input_images, aspect_ratio = results["imgs"], get_source_aspect_ratio(results)
        reformatters = ReformatterCache()  # created per call, because forked workers cannot share one

        def resize_image(image: np.ndarray) -> np.ndarray:
            pair = self._previous_pairs.get(id(image))
            if pair and pair[0] is image:  # the ids are stale after pickling
                return pair[1]
            return create_model_input(Frame.from_rgb(image, reformatters), self.size, aspect_ratio)[0]

        map_images(results, resize_image)
        self._previous_pairs = {id(pair[0]): pair for pair in zip(input_images, results["imgs"], strict=True)}
        content_fraction = results["content_fraction"] = compute_content_fraction(aspect_ratio, self.size)
        boxes = results["gt_bboxes"] * np.tile(scale, 2)
        if content_fraction < 1:  # a crop can leave a box partly outside the image, where the bars go
            boxes = boxes.clip(0, np.array(self.size * 2, np.float32))
        results["gt_bboxes"] = scale_about_center(boxes, content_fraction, self.size[0])
        return results


@TRANSFORMS.register_module()
class MirrorClip(BaseTransform):
    """Flip horizontally with probability `chance`. MMAction2's in-place Flip would flip a repeated frame twice."""

    def __init__(self, *, chance: float = 0.5) -> None:
        self.probability = chance

    def transform(self, results: Results) -> Results:
        if np.random.rand() < self.probability:
            map_images(results, lambda image: cv2.flip(image, 1))
            boxes = results["gt_bboxes"].copy()
            boxes[:, [0, 2]] = results["img_shape"][1] - boxes[:, [2, 0]]
            results["gt_bboxes"] = boxes
        return results


@TRANSFORMS.register_module()
class JitterColour(BaseTransform):
    """Rotate the hue by up to `hue` of a circle, and scale S and V up or down by up to `saturation` and `value`."""

    def __init__(self, *, hue: float = 0.1, saturation: float = 1.5, value: float = 1.5) -> None:
        self.max_hue_shift = hue
        self.max_factors = np.array([saturation, value])

    def transform(self, results: Results) -> Results:
        levels = np.arange(256)[:, None]
        shifted_hues = (levels + round(np.random.uniform(-self.max_hue_shift, self.max_hue_shift) * 255)) % 256
        scaled_levels = levels * np.random.uniform(1, self.max_factors) ** np.random.choice([-1, 1], 2)
        lookup_table = np.hstack([shifted_hues, scaled_levels.clip(0, 255)]).astype(np.uint8)[None]

        def apply_color_jitter(image: np.ndarray) -> np.ndarray:
            hsv_image = cv2.cvtColor(image, cv2.COLOR_RGB2HSV_FULL)
            return cv2.cvtColor(cv2.LUT(hsv_image, lookup_table), cv2.COLOR_HSV2RGB_FULL)

        map_images(results, apply_color_jitter)
        return results


@TRANSFORMS.register_module()
class PackClip(BaseTransform):
    """Return a (3, T, H, W) uint8 tensor and its sample. Boxes are clipped to the image, and dropped below 1 pixel."""

    def transform(self, results: Results) -> Results:
        height, width = results["img_shape"]
        boxes = results["gt_bboxes"].clip(0, np.array([width, height] * 2, np.float32))
        is_visible = (boxes[:, 2:] - boxes[:, :2] >= 1).all(axis=1)
        metainfo = {key: results[key] for key in _SAMPLE_KEYS + _GEOMETRY_KEYS + _TEMPORAL_KEYS if key in results}
        sample = ActionDataSample(metainfo=metainfo)
        sample.gt_instances = InstanceData(
            bboxes=torch.from_numpy(boxes[is_visible]),
            labels=torch.from_numpy(results["gt_labels"][is_visible]),
            frames=torch.from_numpy(results["gt_frames"][is_visible]),
        )
        if "label" in results:
            sample.set_gt_label(results["label"])
        clip = torch.from_numpy(np.stack(results["imgs"])).permute(3, 0, 1, 2).contiguous()
        return dict(inputs=clip, data_samples=sample)
