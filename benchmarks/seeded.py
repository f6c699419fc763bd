"""Models with seeded random weights and realistic activations, for the benchmarks and the tests."""

from typing import Any

import numpy as np
import torch
from mmengine import Config

from mmedge.deploy.clip_format import ClipFormat


@torch.no_grad()
def randomize_norm_layers(model: torch.nn.Module) -> None:
    """Randomize the batch norm layers of `model`, and let the next training batch set their statistics.

    With the default initialization, the activations vanish in the deeper layers.
    """
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d | torch.nn.BatchNorm3d):
            if module.affine:
                module.weight.uniform_(0.3, 0.6)
                module.bias.uniform_(0, 0.6)
            module.momentum = None
        if isinstance(gamma := getattr(module, "gamma", None), torch.Tensor):
            gamma.fill_(0.5)


@torch.no_grad()
def build_seeded_model(config: Config, clips: torch.Tensor) -> Any:
    """Build a model whose outputs depend on every frame, with batch norm statistics from the batch `clips`."""
    from mmaction.apis import init_recognizer

    torch.manual_seed(0)
    model = init_recognizer(config, None, "cpu").train()
    randomize_norm_layers(model)
    model(clips)
    return model.eval()


def build_seeded_model_from_frames(config: Config, clip_format: ClipFormat, frames: np.ndarray) -> Any:
    """Build a seeded model with batch norm statistics from four clips of `frames`."""
    end_indices = np.linspace(clip_format.length // 2, len(frames) - 1, 4, dtype=int)
    return build_seeded_model(config, torch.cat([clip_format.extract_clip(frames, index) for index in end_indices]))


def build_seeded_model_from_clip(config: Config, clip: torch.Tensor) -> Any:
    """Build a seeded model with batch norm statistics from `clip` and its colour inverse."""
    return build_seeded_model(config, torch.cat([clip, 255 - clip]))
