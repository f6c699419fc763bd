"""The command-line workflow from importing labels to evaluating a bundle."""

import re

import numpy as np
import pytest
import torch
from commands import REPO, capture_cli_error, parse_jsonl, parse_logged_score, run_cli, run_subprocess
from mmengine import Config
from model_builders import build_runner
from PIL import Image
from video_files import write_video

from mmedge.datasets.action_boxes import ActionBoxDataset
from mmedge.deploy.configs import read_config
from mmedge.engine.optim_wrapper import CpuBf16OptimWrapper

ANNOTATION_COLORS = (0x2F, 0xD3, 0xA0), (0xFF, 0xA6, 0x4D)


@pytest.fixture
def dataset(project, tmp_path):
    source = project / "data/synth"
    run_cli("data", "import", source / "boxes.csv", "--val", source / "test.txt", "--out", tmp_path / "set")
    return tmp_path / "set"


def format_size_options(size, train_index=0):
    """Return the overrides of each pipeline's input size. `train_index` locates it in the training pipeline."""
    indices = dict(train=train_index, val=0, test=0)
    return [f"{split}_dataloader.dataset.pipeline.{index}.size={size}" for split, index in indices.items()]


def build_dataset_runner(dataset, *options, resume=False):
    config = read_config(dataset / "config.py", options)
    if resume:  # the effect of the train script's --resume
        config.resume, config.load_from = True, None
    return build_runner(config)


def test_imported_boxes_train_export_evaluate_and_run(dataset, clip, capsys):
    config = dataset / "config.py"
    schedule_options = "train_cfg.max_iters=120", "train_cfg.val_interval=120"
    options = "--cfg-options", *schedule_options, *format_size_options([128, 96])
    output = run_subprocess("python", REPO / "tools/train.py", config, *options, cwd=dataset.parent).stdout
    assert "class predictors are reinitialized" in output
    validation_map = parse_logged_score(output)
    assert validation_map > 70  # a model without motion reaches about 40
    contact_sheet = np.asarray(Image.open(next(dataset.glob("work/*/vis_data/vis_image/val_predictions_120.png"))))
    assert all((contact_sheet == color).all(axis=2).any() for color in ANNOTATION_COLORS)

    run_cli("export", config, dataset / "work/iter_120.pth", "--out", dataset / "bundle", *options)
    (dataset / "site.yaml").write_text("smoothing: 0")  # as in validation
    run_cli("eval", dataset / "bundle", dataset, "--site", dataset / "site.yaml")
    summary = capsys.readouterr().out
    assert float(re.search(r"frame-mAP ([\d.]+)", summary)[1]) == pytest.approx(validation_map, abs=0.2)
    assert float(re.search(r"Event recall (\d+)%", summary)[1]) > 70

    run_cli("run", clip, "--model", dataset / "bundle")
    lines = parse_jsonl(capsys.readouterr().out)
    actions = {action for line in lines for person in line["people"] for action in person["actions"]}
    assert actions and actions <= {"dance", "jump", "stand"}


def test_resume_starts_from_bundled_weights_and_skips_completed_batches(dataset, monkeypatch):
    options = "val_cfg=None", "val_dataloader=None", "val_evaluator=None", format_size_options([64, 64])[0]
    runner = build_dataset_runner(dataset, *options, "train_cfg.max_iters=3", "model.pretrained=False", resume=True)
    stem_weight = runner.train().backbone.net.conv_stem.weight
    bundled_weights = torch.load(REPO / "mmedge/bundled/weights.pth")["state_dict"]
    assert torch.equal(stem_weight, bundled_weights["backbone.net.conv_stem.weight"].float())

    loaded_indices = []
    prepare_data = ActionBoxDataset.prepare_data

    def record_index(self, index):
        loaded_indices.append(index)
        return prepare_data(self, index)

    monkeypatch.setattr(ActionBoxDataset, "prepare_data", record_index)
    runner = build_dataset_runner(dataset, *options, "train_cfg.max_iters=4", resume=True)
    runner.train()
    assert runner.iter == 4
    assert len(loaded_indices) == Config.fromfile(dataset / "config.py").train_dataloader.batch_size


def test_imported_config_allows_amp_and_defaults_to_cpu_bf16(dataset):
    runner = build_dataset_runner(dataset)
    assert "type" not in runner.cfg.optim_wrapper  # the stock script's --amp rejects a custom wrapper type
    assert isinstance(runner.build_optim_wrapper(runner.cfg.optim_wrapper), CpuBf16OptimWrapper)


def test_imported_class_directories_train_whole_frame_model(tmp_path, capsys):
    rng = np.random.default_rng(0)
    for index, (action, axis) in enumerate([("Rows", 0), ("Columns", 1)] * 3):
        stripes = np.broadcast_to(rng.integers(0, 256, (16, 1, 3), np.uint8).repeat(4, axis=0), (64, 64, 3))
        write_video(tmp_path / f"clips/{action}/{index}.mp4", [stripes.swapaxes(0, axis)] * 6)
    dataset, bundle = tmp_path / "set", tmp_path / "set/bundle"
    run_cli("data", "import", tmp_path / "clips", "--out", dataset)
    size_options = format_size_options([64, 64], train_index=1)
    options = *size_options, "train_cfg.max_iters=40", "train_cfg.val_interval=40", "model.sampling.clip_len=4"
    build_dataset_runner(dataset, *options).train()
    assert list(dataset.glob("work/*/vis_data/vis_image/*.png"))

    run_cli("export", dataset / "config.py", dataset / "work/iter_40.pth", "--out", bundle, "--cfg-options", *options)
    run_cli("eval", bundle, dataset)
    assert "frame-mAP 100.0 on 12 frames of 2 videos" in capsys.readouterr().out
    message = capture_cli_error("run", tmp_path / "clips/Rows/0.mp4", "--model", bundle, "--cvat", tmp_path / "a.xml")
    assert "no boxes" in message
