"""Training and testing through MMAction2's scripts."""

import csv
import shutil
import signal
import subprocess
import time

import numpy as np
import pytest
import torch
from commands import (
    ENVIRONMENT,
    REPO,
    parse_logged_score,
    run_and_read_results,
    run_cli,
    run_distributed,
    run_subprocess,
)
from model_builders import SYNTH_CONFIG, build_runner_with_data, load_yowov2_config

from mmedge.compat.checkpoints import load_from_local
from mmedge.datasets.transforms.loading import LoadClip

TRAIN_SCRIPT = REPO / "tools/train.py"
AVA_CONFIG = REPO / "configs/yowov2/yowov2_nano_ava.py"
SHORT_RUN_OPTIONS = ("train_dataloader.batch_size=2", "val_dataloader.dataset.indices=20", "train_cfg.max_iters=4")


def build_short_runner(root, work_dir, **settings):
    defaults = {"train_cfg.max_iters": 2, "train_dataloader.batch_size": 4}
    return build_runner_with_data(load_yowov2_config("nano_synth"), root, work_dir, **defaults | settings)


def test_train_script_reports_missing_data_without_traceback(tmp_path):
    output = run_subprocess("python", TRAIN_SCRIPT, AVA_CONFIG, cwd=tmp_path, expect_success=False).stdout
    message = output.splitlines()[-1]
    assert f"No train data in {tmp_path}/data/ava" in message
    assert "ava_train_v2.2.csv" in message
    assert "mmedge data synth --layout ava" in message
    assert "Traceback" not in output


def test_trained_model_depends_on_motion(project, checkpoint, tmp_path, monkeypatch):
    command = "mim", "test", "mmaction", SYNTH_CONFIG, "--checkpoint", checkpoint, "--gpus", 0, "--work-dir", tmp_path
    assert parse_logged_score(run_subprocess(*command, cwd=project).stdout) > 80

    load_clip = LoadClip.transform

    def load_static_clip(self, results):
        results = load_clip(self, results)
        return results | dict(imgs=results["imgs"][-1:] * len(results["imgs"]))

    monkeypatch.setattr(LoadClip, "transform", load_static_clip)
    runner = build_short_runner(project / "data/synth", tmp_path, load_from=str(checkpoint))
    assert runner.test()["action/frame_mAP"] < 55


def test_mim_train_finds_packaged_config_and_script(project, tmp_path):
    command = "mim", "train", "mmedge", SYNTH_CONFIG.name, "--gpus", 0, "--work-dir", tmp_path
    run_subprocess(*command, "--cfg-options", *SHORT_RUN_OPTIONS, cwd=project)
    assert load_from_local(tmp_path / "iter_4.pth")["meta"]["iter"] == 4


def test_distributed_run_trains_and_validates(project, tmp_path):
    arguments = SYNTH_CONFIG, "--launcher", "pytorch", "--work-dir", tmp_path, "--cfg-options", *SHORT_RUN_OPTIONS
    output = run_distributed(TRAIN_SCRIPT, *arguments, cwd=project)
    assert "GPU number: 2" in output  # MMEngine's label for the process count
    assert 0 <= parse_logged_score(output) <= 100
    assert (tmp_path / "iter_4.pth").is_file()


def test_resume_uses_last_complete_checkpoint_after_kill_during_save(project, tmp_path):
    options = (
        "train_dataloader.batch_size=2",
        "train_dataloader.num_workers=0",
        "default_hooks.checkpoint.interval=1",
        "train_cfg.max_iters=12",
    )
    flags = "--work-dir", tmp_path, "--resume", "--no-validate", "--cfg-options", *options
    command = ["python", TRAIN_SCRIPT, SYNTH_CONFIG, *flags]
    with subprocess.Popen(command, cwd=project, env=ENVIRONMENT, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None and not ((tmp_path / "iter_2.pth").exists() and any(tmp_path.glob(".iter_*"))):
            time.sleep(0.0005)
        process.kill()
    assert process.returncode == -signal.SIGKILL
    last_iteration = max(load_from_local(path)["meta"]["iter"] for path in tmp_path.glob("iter_*.pth"))
    (tmp_path / "last_checkpoint").write_text("")  # the result of a kill between opening and writing this file

    assert f"resumed epoch: 0, iter: {last_iteration}" in run_subprocess(*command, cwd=project).stdout
    assert load_from_local(tmp_path / "iter_12.pth")["meta"]["iter"] == 12


def test_resume_does_not_execute_config_in_checkpoint(project, checkpoint, tmp_path):
    marker = tmp_path / "executed"
    contents = load_from_local(checkpoint)
    contents["meta"].update(config=f"import os\nos.mkdir({str(marker)!r})\ngpu_ids = [0]")
    torch.save(contents, tmp_path / "a.pth")
    runner = build_short_runner(project / "data/synth", tmp_path / "work")
    runner.resume(str(tmp_path / "a.pth"))
    assert runner.iter == contents["meta"]["iter"]
    assert not marker.exists()


@pytest.mark.parametrize(
    "class_mapping",
    [
        pytest.param({"dance": "busy", "jump": "busy", "stand": "busy"}, id="one_class"),
        pytest.param({"dance": "jump"}, id="two_classes", marks=pytest.mark.slow),
    ],
)
def test_fine_tuning_keeps_shared_weights_and_exports_new_classes(class_mapping, project, checkpoint, clip, tmp_path):
    root = shutil.copytree(project / "data/synth", tmp_path / "data")
    original_rows = csv.reader((root / "boxes.csv").read_text().splitlines())
    rows = [[class_mapping.get(cell, cell) for cell in row] for row in original_rows]
    (root / "boxes.csv").write_text("\n".join(map(",".join, rows)))
    classes = sorted({row[6] for row in rows[1:]} - {""})
    settings = {
        "model.head.num_classes": len(classes),
        "optim_wrapper.optimizer.lr": 1e-6,
        "load_from": str(checkpoint),
    }
    runner = build_short_runner(root, tmp_path / "work", **settings)
    tuned_weights = runner.train().state_dict()
    key = "neck.reduce5.conv.weight"
    np.testing.assert_allclose(tuned_weights[key], load_from_local(checkpoint)["state_dict"][key], atol=1e-4)
    assert runner.message_hub.get_scalar("val/action/frame_mAP").current() > 0

    option = f"model.head.num_classes={len(classes)}"
    run_cli("export", SYNTH_CONFIG, tmp_path / "work/iter_2.pth", "--out", tmp_path / "bundle", "--cfg-options", option)
    lines = run_and_read_results(tmp_path, clip, "--model", tmp_path / "bundle", "--threshold", 0)
    assert {action for line in lines for person in line["people"] for action in person["actions"]} == set(classes)
