import sys

import pytest
from commands import REPO
from stored_runs import STORED_CONFIG, STORED_DATASET

from mmedge.cli.mmaction_tools import run_mmaction_script
from mmedge.compat.checkpoints import load_from_local
from mmedge.compat.script_arguments import convert_flags_to_options
from mmedge.deploy.configs import read_config


def test_flags_scale_the_rate_of_a_config_without_the_field_and_overwrite(tmp_path, monkeypatch):
    (tmp_path / "iter_2.pth").write_text("another program's file")
    options = [
        f"train_dataloader.dataset.data_root={STORED_DATASET}",
        "train_dataloader.batch_size=1",
        "default_hooks.checkpoint.save_optimizer=True",
        "optim_wrapper.paramwise_cfg.bias_lr_mult=1",
    ]
    flags = "--auto-scale-lr", "--overwrite", "--work-dir", str(tmp_path), "--cfg-options", *options
    monkeypatch.setattr(sys, "argv", convert_flags_to_options(["train.py", str(STORED_CONFIG), *flags]))
    monkeypatch.setenv("LOCAL_RANK", "0")  # the script would set it permanently
    run_mmaction_script("train.py")
    config, optimizer = read_config(STORED_CONFIG), load_from_local(tmp_path / "iter_2.pth")["optimizer"]
    expected = config.optim_wrapper.optimizer.lr / config.train_dataloader.batch_size
    assert {group["lr"] for group in (*optimizer["param_groups"], optimizer["base_param_settings"])} == {expected}


@pytest.mark.parametrize("name", ["own_boxes", "own_clips"])
def test_imported_configs_have_the_field_that_the_stock_script_sets(name):
    config = read_config(REPO / f"configs/_base_/{name}.py")
    assert config.auto_scale_lr == dict(enable=False, base_batch_size=config.train_dataloader.batch_size)
