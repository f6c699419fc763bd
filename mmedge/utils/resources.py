"""Paths of the configs and the trained model inside the package."""

from pathlib import Path

from mmedge import config_file

PACKAGED_CONFIGS = Path(config_file(""))
BUNDLED_MODEL = Path(__file__).parents[1] / "bundled" / "model"
BUNDLED_WEIGHTS = Path(__file__).parents[1] / "bundled" / "weights.pth"
