import numpy as np
import pytest
import torch
from commands import REPO
from mmaction.registry import MODELS
from model_builders import build_recognizer, load_yowo_stream_config, to_clip_batch
from seeded import build_seeded_model

from mmedge.datasets.wrappers import unwrap_datasets
from mmedge.deploy.clip_format import ClipFormat
from mmedge.utils.errors import MMEdgeError


@pytest.mark.parametrize("variant", ["small", "medium"])
@torch.no_grad()
def test_step_is_causal(variant):
    config = load_yowo_stream_config(f"{variant}_jhmdb")
    config.model.recurrent = dict(type="ConvLSTM", hidden_channels=16) if variant == "medium" else None
    frames = ClipFormat.from_config(config, [96, 64]).generate_frames(12)
    model = build_seeded_model(config, torch.cat([to_clip_batch(frames[:4]), to_clip_batch(255 - frames[:4])]))
    modified_frames = frames.copy()
    modified_frames[4] = 0
    original_outputs, _ = model.step(to_clip_batch(frames), None, model.sampling.interval)
    modified_outputs, _ = model.step(to_clip_batch(modified_frames), None, model.sampling.interval)
    for name, tensor in modified_outputs.items():
        np.testing.assert_allclose(tensor[:, :4], original_outputs[name][:, :4], rtol=1e-4, atol=1e-4)
        assert not torch.allclose(tensor[:, 10], original_outputs[name][:, 10], rtol=0, atol=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("model.shares=[1,1]", "three numbers"),
        ("model.threshold=2", "between 0 and 1, got 2"),
        ("model.motion_backbone.history=0", r"at least 1, got .*history=0"),
        (
            "model.backbone.stop_before=blocks.3 model.backbone.shift=None model.backbone.train_from=None",
            "strides 8, 16 and 32",
        ),
    ],
)
def test_build_rejects_invalid_setting(options, message):
    with pytest.raises(MMEdgeError, match=message):
        build_recognizer(load_yowo_stream_config("small_jhmdb", *options.split()))


@pytest.mark.parametrize("path", sorted((REPO / "configs/yowo_stream").glob("*.py")), ids=lambda path: path.stem)
def test_config_uses_same_input_size_for_training_and_testing(path):
    config = load_yowo_stream_config(path.stem.removeprefix("yowo_stream_"))
    train_sizes = {tuple(dataset.pipeline[0].size) for dataset in unwrap_datasets(config.train_dataloader.dataset)}
    assert train_sizes == {ClipFormat.from_config(config).size}
    if config.val_dataloader:
        config.val_dataloader.dataset.pop("most_seconds", None)  # only shortens validation
    assert config.val_dataloader in (None, config.test_dataloader)
    assert MODELS.build(config.model).num_classes == len(config.test_dataloader.dataset.metainfo.classes)
