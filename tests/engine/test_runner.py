"""EdgeRunner, and the same configs on MMEngine's stock Runner."""

import mmengine.config.config
import pytest
import torch
from bundles import load_packaged_config
from commands import REPO
from mmengine.hooks import Hook
from mmengine.runner import Runner
from model_builders import build_runner, configure_data
from video_files import write_numbered_video

from mmedge.compat.checkpoints import load_from_local
from mmedge.datasets.transforms.loading import LoadClip, LoadStream
from mmedge.deploy.configs import read_config
from mmedge.engine.runner import EdgeRunner
from mmedge.formats.versions import CHECKPOINT_VERSION_KEY

STORED_FILES = REPO / "tests/formats/v1"
HOOK_NAMES = ["ClassNamesHook", "FastResumeHook", "SamplingHook", "StreamHook"]
FAMILY_OPTIONS = {
    "yowov2/yowov2_nano_synth.py": [],
    "frame_cache/tsm_resnet10_synth.py": ["model.sampling.clip_len=3"],
    # Fine-tunes the bundled checkpoint, which has other classes. Downloading `model.pretrained` would be redundant.
    "_base_/own_boxes.py": ["model.pretrained=missing.pth", "train_dataloader.dataset.pipeline.0.size=(64,64)"],
    "_base_/own_clips.py": ["custom_hooks.0.views=1", "train_dataloader.dataset.pipeline.1.size=(64,64)"],
}


class RecordBatchesHook(Hook):
    def __init__(self):
        self.batches = []

    def before_train_iter(self, runner, batch_idx, data_batch=None):
        self.batches.append(torch.stack(data_batch["inputs"]))


@pytest.fixture(scope="module")
def data_root(tmp_path_factory):
    """A boxes.csv dataset with one action per video, which every model family can read."""
    root = tmp_path_factory.mktemp("dataset")
    rows = ["video,frame,x1,y1,x2,y2,action,person"]
    for index, split in enumerate(["train", "val"]):
        for action in ("sit", "walk"):
            write_numbered_video(root / f"videos/{action}_{index}.mp4", 6)
            rows += [f"{action}_{index}.mp4,{frame},4,4,40,40,{action},0" for frame in (2, 3, 5)]
        (root / f"{split}.txt").write_text(f"sit_{index}.mp4\nwalk_{index}.mp4\n")
    (root / "boxes.csv").write_text("\n".join(rows))
    return root


def load_small_config(name, data_root, work_dir, *options):
    """Return the config `name`, set up for two training steps on `data_root`."""
    common_options = "model.head.num_classes=2", "train_cfg.max_iters=2", "train_dataloader.batch_size=2"
    config = load_packaged_config(name, *common_options, *FAMILY_OPTIONS[name], *options)
    config.cpu_bf16 = False  # only EdgeRunner reads this field
    for loader in (config.val_dataloader, config.test_dataloader):
        loader.dataset.split = "val"
        loader.dataset.pipeline[-2].size = (64, 64)
    return configure_data(config, data_root, work_dir)


def list_hook_names(runner):
    return sorted(type(hook).__name__ for hook in runner.hooks if type(hook).__name__ in HOOK_NAMES)


@pytest.mark.parametrize("name", FAMILY_OPTIONS)
def test_stock_runner_trains_and_tests_like_edge_runner(name, data_root, tmp_path):
    batches, metrics = [], []
    for runner_class in (Runner, EdgeRunner):
        work_dir = tmp_path / runner_class.__name__
        runner = build_runner(load_small_config(name, data_root, work_dir), runner_class)
        assert type(runner) is runner_class and list_hook_names(runner) == HOOK_NAMES
        runner.register_hook(recorder := RecordBatchesHook())
        runner.train()
        batches.append(torch.stack(recorder.batches).float())
        assert 0 < runner.message_hub.get_scalar("train/loss").current() < 1e4
        assert CHECKPOINT_VERSION_KEY in load_from_local(work_dir / "iter_2.pth")["meta"]

        config = load_small_config(name, data_root, work_dir)
        config.load_from = str(tmp_path / "Runner/iter_2.pth")
        metrics.append(build_runner(config, runner_class).test())
    torch.testing.assert_close(*batches, rtol=2e-3, atol=0.02)  # cached features are rounded to float16
    assert metrics[0] and metrics[0] == pytest.approx(metrics[1])


def test_stock_runner_applies_sampling_overrides_in_worker_processes(data_root, tmp_path):
    config = load_small_config("frame_cache/tsm_resnet10_synth.py", data_root, tmp_path, "model.sampling.lead_in=1")
    config.train_dataloader.num_workers = 1
    runner = build_runner(config, Runner)
    runner.train()
    runner.val()
    assert next(runner.train_loop.dataloader_iterator)["inputs"][0].shape == torch.Size([3, 4, 64, 96])
    for loader, expected_class in ((runner.train_dataloader, LoadClip), (runner.val_dataloader, LoadStream)):
        first_transform, second_transform, *_ = loader.dataset.pipeline.transforms
        assert type(first_transform) is expected_class and type(second_transform) is not expected_class


@pytest.mark.parametrize("family", ["frame_cache", "yowo_stream", pytest.param("yowov2", marks=pytest.mark.slow)])
def test_edge_runner_completes_saved_config(family, tmp_path):
    config = read_config(STORED_FILES / family / "config.py")
    config.load_from = str(STORED_FILES / family / "checkpoint.pth")
    runner = build_runner(configure_data(config, STORED_FILES / "dataset", tmp_path))
    assert list_hook_names(runner) == HOOK_NAMES
    assert isinstance(runner.train_dataloader.dataset.loader, LoadClip)
    assert runner.cfg.train_dataloader.dataset.pipeline == config.train_dataloader.dataset.pipeline
    assert 0 <= runner.test()["action/frame_mAP"] <= 100


def test_edge_runner_formats_config_once_until_it_changes(data_root, tmp_path, monkeypatch):
    formatted_texts = []

    def record_format_call(text, **options):
        formatted_texts.append(text)
        return text, True

    monkeypatch.setattr(mmengine.config.config, "FormatCode", record_format_call)
    runner = EdgeRunner.from_cfg(load_small_config("frame_cache/tsm_resnet10_synth.py", data_root, tmp_path))
    runner.train()
    assert formatted_texts == [load_from_local(tmp_path / "iter_2.pth")["meta"]["cfg"]]
    runner.cfg.model.head.bands = 7
    assert "bands=7" in runner.cfg.pretty_text
