"""Trains one of MMAction2's configs with and without the plugin."""

import numpy as np
import torch
from commands import REPO, run_subprocess
from video_files import write_video

TRAINING_SCRIPT = """
import sys, pathlib, runpy, mmaction, mmengine, torch
from mmengine.runner import Runner
mode, *patch_paths = sys.argv[1:]
if mode == "plugin":
    import mmedge.plugin
else:
    for path in patch_paths:
        runpy.run_path(path)["apply_patch"]()
name = "tsm_imagenet-pretrained-mobilenetv2_8xb16-1x1x8-100e_kinetics400-rgb.py"
config = mmengine.Config.fromfile(pathlib.Path(mmaction.__file__).parent / ".mim/configs/recognition/tsm" / name)
for loader in (config.train_dataloader, config.val_dataloader):
    loader.update(batch_size=2, num_workers=0, persistent_workers=False)
    loader.dataset.update(ann_file="list.txt", data_prefix=dict(video="."))
config.model.backbone.update(pretrained=None, pretrained2d=False)
config.merge_from_dict({"train_cfg.max_epochs": 1, "default_hooks.checkpoint": None, "param_scheduler": None})
config.update(work_dir="work", randomness=dict(seed=0), log_level="ERROR")
vars(config)["_format_python_code"] = False  # formatting the config for the log is slow
runner = Runner.from_cfg(config)
weights = runner.train().state_dict()
scores = runner.model.eval().val_step(next(iter(runner.val_dataloader)))
torch.save([*weights.values(), *(sample.pred_score.detach() for sample in scores)], mode)
"""
# MMAction2 cannot train at all without these.
REQUIRED_PATCHES = [REPO / "mmedge/compat" / name for name in ("pkgutil_loader.py", "mmaction_drn.py")]


def test_plugin_import_does_not_change_upstream_training_results(tmp_path):
    for label in range(2):
        write_video(tmp_path / f"{label}.mp4", np.random.default_rng(label).integers(0, 256, (9, 64, 64, 3), np.uint8))
    (tmp_path / "list.txt").write_text("0.mp4 0\n1.mp4 1\n")
    for mode in ("plugin", "upstream"):
        run_subprocess("python", "-c", TRAINING_SCRIPT, mode, *REQUIRED_PATCHES, cwd=tmp_path)
    actual, expected = (torch.load(tmp_path / mode) for mode in ("plugin", "upstream"))
    assert len(expected) > 100 and expected[-1].std() > 0
    assert all(map(torch.equal, actual, expected))
