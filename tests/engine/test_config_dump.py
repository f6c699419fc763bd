import shutil
from pathlib import Path

import pytest
from stored_runs import STORED_CONFIG, build_stored_runner

from mmedge.deploy.configs import read_config


@pytest.mark.parametrize("is_source", [True, False], ids=["source", "same_name"])
def test_runner_keeps_a_user_config_in_the_work_directory(is_source, tmp_path):
    path = tmp_path / "config.py"
    path.write_text(text := f"# The user's comment.\n_base_ = {str(STORED_CONFIG)!r}\n")
    runner = build_stored_runner(tmp_path, path if is_source else STORED_CONFIG)
    assert path.read_text() == text
    assert read_config(Path(runner.log_dir, "config.py")).work_dir == str(tmp_path)


def test_runner_replaces_its_dump_until_the_user_edits_it(tmp_path):
    path = tmp_path / "config.py"
    for max_iters in (5, 6):
        runner = build_stored_runner(tmp_path, **{"train_cfg.max_iters": max_iters})
        assert read_config(path).train_cfg.max_iters == max_iters
    path.write_text(text := f"{path.read_text()}\ntrain_cfg.update(max_iters=7)\n")
    build_stored_runner(tmp_path)
    assert path.read_text() == text

    visualizer_directory = tmp_path / "20200101_000000/vis_data"  # has the only copy after a run of MMEngine's Runner
    visualizer_directory.mkdir(parents=True)
    shutil.copy(path, visualizer_directory)
    runner = build_stored_runner(tmp_path)
    assert path.read_text() == runner.cfg.pretty_text
