"""Bundle export for the benchmarks and the tests."""

from collections.abc import Sequence
from pathlib import Path

import torch
from mmengine import Config
from pictures import DEMO_CLIP, read_video_frames

from mmedge.deploy.configs import read_config
from mmedge.deploy.export import export_bundle
from mmedge.models.checkpoints.loading import save_weights
from mmedge.utils.resources import PACKAGED_CONFIGS
from mmedge.video.writer import save_video


def load_packaged_config(path: str, *overrides: str) -> Config:
    """Read the config at `path` under `configs/`, with KEY=VALUE `overrides` and without pretrained weights."""
    return read_config(PACKAGED_CONFIGS / path, ["model.pretrained=False", *overrides])


def export_model(
    config: Config,
    model: torch.nn.Module,
    bundle: Path,
    backend: str = "onnxruntime",
    size: list[int] | None = None,
    precisions: Sequence[str] = (),
    video: Path | None = None,
) -> Path:
    """Export `model` to the directory `bundle`, and save its checkpoint as `<bundle>.pth`.

    int8 reads no dataset. It is calibrated on `video`, which defaults to the first frames of the demo clip.
    """
    deploy_config = read_config(PACKAGED_CONFIGS / "deploy" / f"{backend}.py")
    deploy_config.onnx_config.input_shape = size
    deploy_config.backend_config.precisions = list(precisions)
    checkpoint = bundle.with_suffix(".pth")
    save_weights(checkpoint, model.state_dict(), None)
    if "int8" in precisions:
        config.train_dataloader = config.val_dataloader = None
        config.test_dataloader.dataset.data_root = str(bundle.with_suffix(".absent"))
        video = video or save_video(bundle.with_suffix(".mp4"), read_video_frames(DEMO_CLIP, 6), 30)
    export_bundle(deploy_config, config, str(checkpoint), bundle, video)
    return bundle
