"""`mmedge convert`: renames the weights of a released checkpoint to mmedge's state_dict keys."""

from pathlib import Path
from zipfile import BadZipFile, ZipFile

import torch
from mmaction.registry import MODELS
from mmengine import Config
from torch import Tensor

import mmedge.plugin  # noqa: F401  (registers the models)
from mmedge.compat.checkpoints import load_from_local
from mmedge.models.checkpoints.loading import (
    extract_state_dict,
    find_weight_mismatches,
    get_checkpoint_classes,
    save_weights,
)
from mmedge.models.checkpoints.tsm import is_tsm_state_dict, rename_tsm_weights
from mmedge.models.checkpoints.yowov2 import rename_weights
from mmedge.utils.errors import MMEdgeError
from mmedge.utils.files import check_output_conflicts, check_replaceable, write_atomically
from mmedge.utils.resources import PACKAGED_CONFIGS

_ARCHIVE_COMMENT = b"mmedge convert"  # a checkpoint is a zip archive, and torch.save writes no comment
_FULL_MODEL = "a full model"
_COMPONENT_PREFIXES = {
    _FULL_MODEL: ("backbone.", "neck.", "motion_backbone.", "head."),
    "the 2D branch": ("backbone.", "neck."),
    "the 3D backbone": ("motion_backbone.",),
}


def _describe_weights(weights: dict[str, Tensor], source: Path) -> str:
    """Describe the component and the packaged models that `weights` match exactly. Raise if they match none."""
    present_components = (
        component
        for component, prefixes in _COMPONENT_PREFIXES.items()
        if all(any(key.startswith(prefix) for key in weights) for prefix in prefixes)
    )
    component = next(present_components, _FULL_MODEL)
    prefixes = _COMPONENT_PREFIXES[component]
    actual = {key: value for key, value in weights.items() if key.startswith(prefixes)}
    class_count = len(weights.get("head.levels.0.cls_pred.bias", [0]))
    comparisons = {}  # by model name: the fraction of unmatched tensors, and the mismatch messages
    for path in sorted((PACKAGED_CONFIGS / "_base_" / "models").glob("yowov2_*.py")):
        config = Config.fromfile(path).model
        config.head.num_classes = class_count
        with torch.device("meta"):
            state_dict = MODELS.build(config).state_dict()
        expected = {key: value for key, value in state_dict.items() if key.startswith(prefixes)}
        unmatched_count = sum(key not in actual or actual[key].shape != value.shape for key, value in expected.items())
        comparisons[path.stem] = unmatched_count / len(expected), find_weight_mismatches(expected, actual)
    if matching_names := [name for name, (_, mismatches) in comparisons.items() if not mismatches]:
        suffix = f", {class_count} classes" if component == _FULL_MODEL else ""
        return f"{component} for {' or '.join(matching_names)}{suffix}"
    closest_name = min(comparisons, key=comparisons.__getitem__)
    details = "; ".join(comparisons[closest_name][1])
    raise MMEdgeError(f"{source} matches no YOWOv2 variant. Compared with {closest_name}, {details}.")


def _is_converted_checkpoint(path: Path) -> bool:
    try:
        with ZipFile(path) as archive:
            return archive.comment == _ARCHIVE_COMMENT
    except BadZipFile:
        return False


def _save_converted_checkpoint(path: Path, weights: dict[str, Tensor], classes: list[str] | None) -> None:
    with write_atomically(path) as temporary_path:
        save_weights(temporary_path, weights, classes)
        if temporary_path.is_file():  # a pipe cannot be read back
            with ZipFile(temporary_path, "a") as archive:
                archive.comment = _ARCHIVE_COMMENT


def main(*, source: Path, destination: Path, overwrite: bool) -> None:
    check_output_conflicts([source], [destination])
    check_replaceable(destination, _is_converted_checkpoint, overwrite)
    checkpoint = load_from_local(str(source))
    if is_tsm_state_dict(weights := extract_state_dict(checkpoint)):
        weights, network = rename_tsm_weights(weights, str(source))
        description = f"initial weights for a frame-cache model on {network}"
    else:
        weights = rename_weights(checkpoint, str(source))
        description = _describe_weights(weights, source)
    _save_converted_checkpoint(destination, weights, get_checkpoint_classes(checkpoint))
    print(f"Wrote {destination}: {description}.")
