"""Short runs of the smallest stored config."""

from commands import REPO
from model_builders import build_runner, configure_data

from mmedge.deploy.configs import read_config

STORED_DATASET = REPO / "tests/formats/v1/dataset"
STORED_CONFIG = REPO / "tests/formats/v1/frame_cache/config.py"
STORED_CHECKPOINT = STORED_CONFIG.with_name("checkpoint.pth")


def build_stored_runner(work_dir, config_path=STORED_CONFIG, **settings):
    return build_runner(configure_data(read_config(config_path), STORED_DATASET, work_dir, **settings))
