"""Every model config in configs/, on synthetic videos and small frames."""

import logging
import shutil

import numpy as np
import pytest
import torch
from bundles import export_model
from commands import REPO
from mmaction.registry import MODELS
from mmengine import DefaultScope
from mmengine.dataset import Compose
from model_builders import build_runner_with_data
from video_files import write_video

from mmedge.datasets.wrappers import unwrap_datasets
from mmedge.deploy.clip_format import ClipFormat
from mmedge.deploy.configs import read_config
from mmedge.formats.manifest import Manifest

CONFIG_PATHS = sorted(path for path in REPO.glob("configs/*/*.py") if path.parent.name not in ("_base_", "deploy"))
# The smallest config for each combination of model family and dataset kind. Training the others is marked slow.
SMALLEST_CONFIGS = {
    "dsconv_lstm_mobilenetv2_weizmann",
    "tsm_mobilenetv2_ava",
    "tsm_mobilenetv2_ucf101",
    "tsm_resnet10_synth",
    "yowo_stream_small_ava",
    "yowo_stream_small_bundled",  # a ConcatDataset
    "yowo_stream_small_synth",
    "yowov2_nano_ava",
    "yowov2_nano_synth",
}
INPUT_SIZE = (64, 64)
REDUCED_DEPTHS = dict(ShuffleNet=[2] * 3, ResNeXt3d=[1] * 4)  # test_parity.py covers the full depths


@pytest.fixture(scope="module")
def datasets_by_kind(project, tmp_path_factory):
    """The root directory and the class count of a dataset of each kind."""
    root = tmp_path_factory.mktemp("clips")
    images = np.random.default_rng(0).integers(0, 256, (4, *INPUT_SIZE, 3), np.uint8)
    video_names = ["left/a.mp4", "right/a.mp4"]
    for name in video_names:
        write_video(root / "videos" / name, images)
    (root / "train.txt").write_text("\n".join(video_names))
    return dict(videos=(root, 2), ava=(project / "data/ava", 12), boxes=(project / "data/synth", 3))


def get_dataset_kind(dataset_config):
    if dataset_config.type == "ActionVideoDataset":
        return "videos"
    return "ava" if dataset_config.get("layouts") == ["ava"] else "boxes"


def load_reduced_config(path, datasets_by_kind):
    """Return the config, reduced to one step on two small clips of a synthetic dataset, and that dataset's root."""
    config = read_config(path, ["model.pretrained=False"])
    train_datasets = unwrap_datasets(config.train_dataloader.dataset)
    root, config.model.head.num_classes = datasets_by_kind[get_dataset_kind(train_datasets[0])]
    is_swin = "swin" in config.model.backbone.get("name", "")  # its attention windows require 224x224
    for dataset in (*train_datasets, config.test_dataloader.dataset):
        dataset.update(data_root=str(root), metainfo=None)
        for transform in dataset.pipeline:
            if "size" in transform:
                transform.size = (224, 224) if is_swin else INPUT_SIZE
    if is_swin:
        config.model.sampling.update(clip_len=1, lead_in=0, interval=1)
    for backbone in (config.model.backbone, config.model.get("motion_backbone", {})):
        if backbone.get("type") in REDUCED_DEPTHS:
            backbone.depths = REDUCED_DEPTHS[backbone.type]
    if config.model.get("neck", {}).get("type") == "ConvLSTM":
        config.model.neck.hidden_channels = 16
        config.model.sampling.clip_len = 4
    config.train_dataloader.update(batch_size=2, num_workers=0)
    if not str(config.load_from).startswith("mmedge://"):  # an earlier stage's checkpoint
        config.load_from = None
    config.train_cfg = dict(type="IterBasedTrainLoop", max_iters=1)
    config.val_cfg = config.val_dataloader = config.val_evaluator = config.param_scheduler = None
    config.optim_wrapper.accumulative_counts = 1
    config.default_hooks = dict(checkpoint=None)
    config.log_processor.by_epoch = False
    return config, root


def test_smallest_configs_exist():
    assert {path.stem for path in CONFIG_PATHS} >= SMALLEST_CONFIGS


@pytest.mark.parametrize("path", CONFIG_PATHS, ids=lambda path: path.stem)
def test_config_builds_model_and_pipelines_of_one_input_size(path):
    config = read_config(path)
    input_size = ClipFormat.from_config(config).size
    hook_types = {hook.type for hook in config.default_hooks.values()}
    assert hook_types >= {"ClassNamesHook", "FastResumeHook", "SamplingHook", "StreamHook"}
    assert config.auto_scale_lr == dict(enable=False, base_batch_size=config.train_dataloader.batch_size)
    with DefaultScope.overwrite_default_scope("mmaction"):
        with torch.device("meta"):  # allocates and initializes no weights
            model = MODELS.build(config.model)
        for loader in filter(None, (config.train_dataloader, config.val_dataloader, config.test_dataloader)):
            for dataset in unwrap_datasets(loader.dataset):
                transforms = Compose(dataset.pipeline).transforms
                assert [transform.size for transform in transforms if hasattr(transform, "size")] == [input_size]
    assert model.num_classes == config.model.head.num_classes
    if path.parent.name == "frame_cache":
        assert model.backbone.shift_hooks
        assert config.val_dataloader in (None, config.test_dataloader)


@pytest.mark.parametrize(
    "path",
    [
        pytest.param(path, id=path.stem, marks=() if path.stem in SMALLEST_CONFIGS else pytest.mark.slow)
        for path in CONFIG_PATHS
    ],
)
def test_config_trains_one_step_and_exports(path, datasets_by_kind, tmp_path, caplog):
    config, root = load_reduced_config(path, datasets_by_kind)
    runner = build_runner_with_data(config, root, tmp_path)
    model = runner.train()
    assert 0 < runner.message_hub.get_scalar("train/loss").current() < 1e4
    assert runner.optim_wrapper.optimizer.state
    assert all(parameter.isfinite().all() for parameter in model.parameters())

    config.test_dataloader.dataset.metainfo = dict(classes=runner.train_dataloader.dataset.metainfo["classes"])
    caplog.set_level(logging.INFO, "mmedge")
    bundle = export_model(config, model, tmp_path / "bundle")
    assert "of PyTorch" in caplog.text
    assert len(Manifest.read(bundle).classes) == model.num_classes
    shutil.rmtree(tmp_path)
