"""Reads configs with the same override syntax as MMAction2's tools."""

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from mmengine import Config, DictAction

from mmedge.utils.errors import MMEdgeError
from mmedge.utils.resources import PACKAGED_CONFIGS


def read_config(path: Path, options: Sequence[str] = ()) -> Config:
    """Read the config at `path` and apply `options`, which are KEY=VALUE overrides as in --cfg-options."""
    if not path.exists() and len(path.parts) == 1:  # the filename of a packaged config, as in `mim train mmedge`
        path = next((packaged for packaged in PACKAGED_CONFIGS.glob("*/*.py") if packaged.name == path.name), path)
    if not path.is_file() or path.suffix not in (".py", ".json", ".yaml", ".yml"):
        raise MMEdgeError(f"{path} is not a config file.")
    if invalid_options := [option for option in options if "=" not in option]:
        raise MMEdgeError(f"The option {invalid_options[0]!r} is not of the form KEY=VALUE.")
    namespace = argparse.Namespace()
    DictAction([], "options")(None, namespace, list(options))
    config = Config.fromfile(path)
    config.merge_from_dict(namespace.options)
    return config


def get_test_dataset_config(config: Config) -> Mapping[str, Any]:
    """Return `test_dataloader.dataset`, or an empty mapping if `config` has none."""
    return (config.get("test_dataloader") or {}).get("dataset", {})
