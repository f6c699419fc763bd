"""The input format of a config's model, and frames in that format for verifying an export."""

from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from mmengine import Config

from mmedge.core.detections import check_input_size
from mmedge.deploy.configs import get_test_dataset_config
from mmedge.models.streaming.sampling import Sampling
from mmedge.utils.errors import MMEdgeError
from mmedge.utils.settings import parse_settings
from mmedge.video.model_input import create_model_input
from mmedge.video.reader import VideoFile

_BLOCK_SIZE = 16  # pixels


@dataclass(frozen=True)
class ClipFormat:
    length: int  # frames
    fps: float
    size: tuple[int, int]  # width, height

    @classmethod
    def from_config(cls, model_cfg: Config, size: list[int] | None = None) -> Self:
        """Read the format from the test pipeline, so that a stream matches evaluation. `size` overrides its size."""
        pipeline = get_test_dataset_config(model_cfg).get("pipeline", ())
        transforms = {transform["type"]: transform for transform in pipeline}
        if "sampling" in model_cfg.model:  # such a model's loading transform is not listed in its pipeline
            sampling = parse_settings(model_cfg.model.sampling, Sampling, "model.sampling")
            transforms["LoadClip"] = dict(clip_len=sampling.clip_len * sampling.interval, fps=sampling.fps)
        if set(transforms) != {"LoadClip", "StretchClip", "PackClip"}:
            raise MMEdgeError(
                "test_dataloader.dataset.pipeline must consist of LoadClip, StretchClip and PackClip to match the "
                f"runtime's preprocessing, got {', '.join(map(str, transforms)) or 'no pipeline'}."
            )
        load_clip = transforms["LoadClip"]
        width, height = size or transforms["StretchClip"]["size"]
        check_input_size(width, height)
        return cls(load_clip["clip_len"], load_clip["fps"] / load_clip.get("intervals", (1,))[0], (width, height))

    def generate_frames(self, count: int) -> np.ndarray:
        """Return (count, H, W, 3) uint8 frames of moving blocks. A bundle stores these instead of a user's video."""
        width, height = self.size
        blocks_per_side = (max(self.size) + 3 * count) // _BLOCK_SIZE + 1
        canvas = np.random.default_rng(0).integers(0, 256, (blocks_per_side, blocks_per_side, 3), np.uint8)
        canvas = canvas.repeat(_BLOCK_SIZE, axis=0).repeat(_BLOCK_SIZE, axis=1)
        return np.stack([canvas[step : step + height, 3 * step : 3 * step + width] for step in range(count)])

    def read_frames(self, path: Path, count: int) -> tuple[np.ndarray, dict[str, Any]]:
        """Return the inputs for up to `count` first frames of the video at `path`, and the last one's metainfo."""
        images = []
        with VideoFile(path) as video:
            for frame in islice(video, count):
                image, content_fraction = create_model_input(frame, self.size)
                images.append(image)
        return np.stack(images), dict(ori_shape=frame.size[::-1], content_fraction=content_fraction)

    def extract_clip(self, frames: np.ndarray, last_index: int) -> torch.Tensor:
        """Return the (1, 3, T, H, W) clip that ends at `frames[last_index]`, padded with the first frame."""
        indices = np.arange(last_index - self.length + 1, last_index + 1).clip(min=0)
        return torch.from_numpy(frames[indices]).permute(3, 0, 1, 2)[None].float().contiguous()
