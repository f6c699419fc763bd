"""Loads configs, and builds models and runners from them in the test process."""

import uuid

import torch
from bundles import load_packaged_config
from commands import REPO
from mmaction.apis import init_recognizer
from mmaction.registry import RUNNERS
from mmengine import Config

from mmedge.datasets.wrappers import unwrap_datasets

SYNTH_CONFIG = REPO / "configs/yowov2/yowov2_nano_synth.py"
SMALL_CACHE_CONFIG = REPO / "configs/frame_cache/tsm_resnet10_synth.py"
YOWOV2_VARIANTS = ("nano", "tiny", "medium", "large")


def load_yowov2_config(name):
    return Config.fromfile(REPO / "configs/yowov2" / f"yowov2_{name}.py")


def build_recognizer(config):
    return init_recognizer(config, None, "cpu")


def load_frame_cache_config(name, *options):
    return load_packaged_config(f"frame_cache/tsm_{name}.py", *options)


def load_lstm_config(name, *options):
    return load_packaged_config(f"dsconv_lstm/{name}.py", *options)


def load_yowo_stream_config(name, *options):
    return load_packaged_config(f"yowo_stream/yowo_stream_{name}.py", *options)


def to_clip_batch(frames):
    """Convert (T, H, W, 3) images to a (1, 3, T, H, W) batch."""
    return torch.tensor(frames).permute(3, 0, 1, 2)[None]


def configure_data(config, root, work_dir, **settings):
    """Modify `config` to load its data from `root` without worker processes, and return it."""
    for loader in filter(None, (config.train_dataloader, config.val_dataloader, config.test_dataloader)):
        loader.num_workers = 0
        for dataset in unwrap_datasets(loader.dataset):
            dataset.data_root = str(root)
    config.merge_from_dict({"work_dir": str(work_dir), **settings})
    return config


def build_runner_with_data(config, root, work_dir, **settings):
    return build_runner(configure_data(config, root, work_dir, **settings))


def build_runner(config, runner_class=None):
    """Build a `runner_class`, or by default the config's `runner_type` as MMAction2's scripts do."""
    config.experiment_name = uuid.uuid4().hex  # runners created in the same second would share a logger
    vars(config)["_format_python_code"] = False  # yapf takes a second, and only the log uses its output
    return runner_class.from_cfg(config) if runner_class else RUNNERS.build(config)
