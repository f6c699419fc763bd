"""Fixtures that train and export small models."""

import pytest
from commands import REPO, run_subprocess
from model_builders import SYNTH_CONFIG, build_runner_with_data, load_frame_cache_config

import mmedge.plugin  # noqa: F401  (registers the models)


@pytest.fixture(scope="session")
def checkpoint(project):
    """The small model, trained on the generated videos."""
    run_subprocess(
        "python", REPO / "tools/train.py", SYNTH_CONFIG, "--work-dir", "trained", "--no-validate", cwd=project
    )
    return project / (project / "trained/last_checkpoint").read_text()


@pytest.fixture(scope="session")
def bundle(project, checkpoint, clip):
    script_arguments = REPO / "tools/deploy.py", REPO / "configs/deploy/openvino.py"
    run_subprocess("python", *script_arguments, SYNTH_CONFIG, checkpoint, clip, "--work-dir", "bundle", cwd=project)
    return project / "bundle"


@pytest.fixture(scope="session")
def cache_checkpoint(project):
    """The small per-person model, trained on the generated videos."""
    build_runner_with_data(
        load_frame_cache_config("resnet10_synth"), project / "data/synth", project / "cached"
    ).train()
    return project / "cached" / (project / "cached/last_checkpoint").read_text()
