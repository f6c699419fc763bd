"""Reads and writes a checkpoint's weights and class names, and compares weights with a model's."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from mmedge.formats.versions import CHECKPOINT_VERSION_METADATA
from mmedge.utils.errors import MMEdgeError
from mmedge.utils.files import write_atomically

_OFFLINE_HINT = "Set model.pretrained to a local file, or to False for none."


@contextmanager
def add_offline_hint_on_error() -> Iterator[None]:
    try:
        yield
    except MMEdgeError as error:
        raise MMEdgeError(f"{error}\n{_OFFLINE_HINT}") from error


def extract_state_dict(checkpoint: Mapping[str, Any]) -> dict[str, Tensor]:
    """Return the tensors under "model", under "state_dict" or at the top level, without the prefix "module."."""
    state_dict = checkpoint.get("model", checkpoint.get("state_dict", checkpoint))
    items = state_dict.items() if isinstance(state_dict, dict) else ()
    return {str(key).removeprefix("module."): value for key, value in items if isinstance(value, Tensor)}


def find_weight_mismatches(expected: Mapping[str, Tensor], actual: Mapping[str, Any]) -> list[str]:
    """Return a description of each kind of difference between the keys and shapes of `actual` and `expected`."""
    missing_keys = [key for key in expected if key not in actual and not key.endswith("num_batches_tracked")]
    unexpected_keys = [key for key in actual if key not in expected]
    shape_mismatches = [
        f"{key} is {tuple(getattr(actual[key], 'shape', ()))} where the model has {tuple(value.shape)}"
        for key, value in expected.items()
        if key in actual and getattr(actual[key], "shape", None) != value.shape
    ]
    mismatches = {"missing": missing_keys, "not in the model": unexpected_keys, "of another shape": shape_mismatches}
    return [f"{len(keys)} weights are {kind} (first: {keys[0]})" for kind, keys in mismatches.items() if keys]


def check_weights_match(
    expected: Mapping[str, Tensor], actual: Mapping[str, Any], source: object, target: object
) -> None:
    """Raise MMEdgeError if `actual` differs from `expected`. The message calls them `source` and `target`."""
    if mismatches := find_weight_mismatches(expected, actual):
        raise MMEdgeError(f"{source} does not fit {target}: {'; '.join(mismatches)}.")


def save_weights(path: Path, weights: Mapping[str, Tensor], classes: list[str] | None) -> None:
    """Write a checkpoint that holds `weights` and `classes`, and no optimizer state, logs or paths."""
    meta = dict(dataset_meta=dict(classes=classes)) if classes else {}
    # torch.save stores the file name in the archive if it receives a path.
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        torch.save(dict(meta=meta | CHECKPOINT_VERSION_METADATA, state_dict=weights), file)


def get_checkpoint_classes(checkpoint: Mapping[str, Any]) -> list[str] | None:
    """Return the class names that MMEngine stored in `checkpoint`, or None."""
    classes = checkpoint.get("meta", {}).get("dataset_meta", {}).get("classes")
    return list(classes) if classes else None
