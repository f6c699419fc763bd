"""Training recurrent models on cached features, and running the trained models."""

import os
import shutil

import numpy as np
import pytest
import torch
from commands import CPU_BACKENDS, REPO, parse_logged_score, run_and_read_results, run_cli, run_subprocess
from mmaction.apis import init_recognizer
from model_builders import build_runner_with_data, load_lstm_config, to_clip_batch
from pictures import read_video_frames
from video_files import write_video

from mmedge.deploy.configs import read_config
from mmedge.models.streaming.state_context import StateContext
from mmedge.utils.errors import MMEdgeError

CONFIG_TEMPLATE = """_base_ = "{repo}/configs/dsconv_lstm/{cell}_mobilenetv2_weizmann.py"
options = dict(stem_width=16, channels=(8, 8, 8, 8))
model = dict(
    pretrained=False,
    backbone=dict(name="resnet10t", stop_before="layer1", options=options),
    neck=dict(hidden_channels=12),
    head=dict(num_classes=2, dropout=0),
    sampling=dict(clip_len=8),
)
pipeline = [dict(type="StretchClip", size=(32, 32)), dict(type="PackClip")]
train_dataloader = dict(dataset=dict(data_root="{root}", pipeline=[dict(type="MirrorClip"), *pipeline]))
test_dataloader = dict(dataset=dict(data_root="{root}", pipeline=pipeline))
custom_hooks = [dict(type="FeatureCacheHook", views=2)]
train_cfg = dict(max_iters=150)
optim_wrapper = dict(type="OptimWrapper", optimizer=dict(lr=2e-2, weight_decay=0.05))
"""
MODEL_OPTIONS = [
    "model.neck.depth_multiplier=2",
    "model.neck.num_layers=2",
    "model.neck.hidden_channels=128 model.neck.kernel_size=5",
    "model.sampling.clip_len=20",
    "model.sampling.cut_chance=0",
    "model.backbone.frozen=False custom_hooks=[]",
]


@pytest.fixture(scope="module")
def bar_dataset(tmp_path_factory):
    """Videos of a bar that moves up or down and wraps around, so that no single frame shows the direction."""
    root = tmp_path_factory.mktemp("bars")
    rng = np.random.default_rng(0)
    split_lists = dict(train=[], test=[])
    for action, speed in dict(down=4, up=-4).items():
        for index in range(8):
            image = np.full((32, 32, 3), rng.integers(60), np.uint8)
            start_row = rng.integers(32)
            image[:6] = rng.integers(160, 256)
            frames = [np.roll(image, start_row + speed * step, axis=0) for step in range(30)]
            write_video(root / f"videos/{action}/{index}.mp4", frames, fps=25)
            split_lists["train" if index < 5 else "test"].append(f"{action}/{index}.mp4")
    for split, videos in split_lists.items():
        (root / f"{split}.txt").write_text("\n".join(videos))
    for cell in ("dsconv_lstm", "conv_lstm"):
        (root / f"{cell}.py").write_text(CONFIG_TEMPLATE.format(repo=REPO, cell=cell, root=root))
    return root


def build_short_runner(root, work_dir, *options):
    config = read_config(root / "dsconv_lstm.py", ["train_cfg.max_iters=2", *options])
    return build_runner_with_data(config, root, work_dir)


def get_feature_file_mtimes(work_dir):
    return {path.name: path.stat().st_mtime_ns for path in work_dir.glob("features/*")}


@pytest.mark.parametrize("cell", ["dsconv_lstm", pytest.param("conv_lstm", marks=pytest.mark.slow)])
def test_lstm_learns_direction_and_bundle_matches_pytorch(cell, bar_dataset, tmp_path):
    config = bar_dataset / f"{cell}.py"
    checkpoint = tmp_path / "iter_150.pth"
    video = bar_dataset / "videos/up/7.mp4"
    train_command = ["python", REPO / "tools/train.py", config, "--work-dir", tmp_path]
    if cell == "conv_lstm":
        train_command += "--cfg-options", "train_dataloader.num_workers=1", "train_dataloader.persistent_workers=True"
    run_subprocess(*train_command)
    test_command = "mim", "test", "mmaction", config, "--gpus", 0, "--checkpoint", checkpoint, "--work-dir", tmp_path
    output = run_subprocess(*test_command).stdout
    assert parse_logged_score(output, "top1") == parse_logged_score(output, "end_top1") == 100

    with torch.no_grad():
        clip = to_clip_batch(np.stack(read_video_frames(video)))
        expected = init_recognizer(config, str(checkpoint), "cpu")(clip)[0].softmax(dim=1)[:, 1]
    run_cli("export", config, checkpoint, "--out", tmp_path / "bundle")
    for backend in CPU_BACKENDS:
        options = "--model", tmp_path / "bundle", "--backend", backend, "--precision", "fp32", "--threshold", 0
        lines = run_and_read_results(tmp_path, video, *options)
        np.testing.assert_allclose([line["actions"]["up"] for line in lines], expected, atol=2e-4)


@pytest.mark.parametrize(
    "name", ["dsconv_lstm_vgg16_olympic", pytest.param("conv_lstm_vgg19_ucf11", marks=pytest.mark.slow)]
)
def test_validation_on_cached_features_matches_testing_on_videos(name, bar_dataset, tmp_path):
    root = shutil.copytree(bar_dataset, tmp_path / "data")
    shutil.copy(root / "test.txt", root / "val.txt")
    options = ["model.head.num_classes=2", "model.neck.hidden_channels=8", "model.sampling.fps=25"]
    for split, sample_count in dict(train=6, val=2, test=2).items():
        prefix = f"{split}_dataloader.dataset"
        options += f"{prefix}.pipeline.0.size=(32,32)", f"{prefix}.indices={sample_count}"
    runner = build_runner_with_data(load_lstm_config(name, "train_cfg.max_epochs=1", *options), root, tmp_path / "work")
    runner.train()
    assert len(get_feature_file_mtimes(tmp_path / "work")) == 7

    scores_by_loop = []

    def record_scores(rows):
        scores_by_loop.append([row[2] for row in rows])
        return {}

    for evaluator, run_loop in ((runner.val_evaluator, runner.val), (runner.test_evaluator, runner.test)):
        evaluator.metrics[0].compute_metrics = record_scores
        run_loop()
    np.testing.assert_allclose(*scores_by_loop, atol=0.01)


def test_feature_cache_applies_one_augmentation_per_view(bar_dataset, tmp_path):
    root = shutil.copytree(bar_dataset, tmp_path / "data")
    video = root / "videos/up/0.mp4"
    write_video(video, np.random.default_rng(0).integers(0, 256, (21, 32, 32, 3), np.uint8), fps=25)
    options = "model.backbone.stop_before=layer2", "model.backbone.shift.ratio=0.5", "custom_hooks.0.views=4"
    runner = build_short_runner(root, tmp_path, *options, "model.backbone.options.zero_init_last=False")
    backbone = runner.train().eval().backbone
    frames = to_clip_batch(np.stack(read_video_frames(video)))[0].transpose(0, 1)
    with torch.no_grad():
        expected_views = [
            backbone(inputs, StateContext(None, 21)).permute(0, 2, 3, 1) for inputs in (frames, frames.flip(3))
        ]
    paths = runner.train_dataloader.dataset.pipeline.transforms[0].paths_by_video["up/0.mp4"]
    matches = {
        tuple(np.allclose(np.load(path), expected, rtol=2e-3, atol=1e-4) for expected in expected_views)
        for path in paths
    }
    assert matches == {(True, False), (False, True)}


def test_feature_cache_is_reused_until_inputs_change(bar_dataset, tmp_path):
    root = shutil.copytree(bar_dataset, tmp_path / "data")

    def count_new_files(*options):
        mtimes_before = get_feature_file_mtimes(tmp_path)
        build_short_runner(root, tmp_path, *options).train()
        mtimes_after = get_feature_file_mtimes(tmp_path)
        assert mtimes_before.items() <= mtimes_after.items()
        return len(mtimes_after) - len(mtimes_before)

    assert count_new_files() == 20
    assert count_new_files("model.neck.hidden_channels=4") == 0
    os.utime(root / "videos/up/0.mp4")
    assert count_new_files() == 2
    assert count_new_files("randomness.seed=1") == 20  # the seed changes the backbone's weights
    assert count_new_files("model.sampling.fps=10") == 20
    assert count_new_files("train_dataloader.dataset.pipeline.0.chance=1") == 20


def test_trainable_backbone_requires_removing_feature_cache_hook(bar_dataset, tmp_path):
    with pytest.raises(MMEdgeError, match=r"needs model\.backbone\.frozen=True"):
        build_short_runner(bar_dataset, tmp_path, "model.backbone.frozen=False").train()
    runner = build_short_runner(bar_dataset, tmp_path, "model.backbone.frozen=False", "custom_hooks=[]")
    weight = next(runner.model.backbone.parameters())
    initial_weight = weight.clone()
    runner.train()
    assert not torch.equal(weight, initial_weight)
    assert not get_feature_file_mtimes(tmp_path)


@pytest.mark.parametrize("options", MODEL_OPTIONS)
def test_model_option_trains_and_tests(options, bar_dataset, tmp_path):
    runner = build_short_runner(bar_dataset, tmp_path, *options.split(), "test_dataloader.dataset.indices=2")
    assert all(parameter.isfinite().all() for parameter in runner.train().parameters())
    assert 0 <= runner.test()["action/top1"] <= 100
