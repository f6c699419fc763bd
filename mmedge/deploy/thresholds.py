"""Preserves the thresholds that `mmedge eval --save-thresholds` stored in a bundle, when an export replaces it."""

import logging
from itertools import count
from pathlib import Path

import msgspec
import numpy as np

from mmedge.deploy.step_graph import StepGraph
from mmedge.formats.manifest import Manifest
from mmedge.formats.reference_run import ReferenceRun
from mmedge.utils.errors import MMEdgeError
from mmedge.utils.files import write_atomically

_OUTPUT_TOLERANCE = 2e-5  # relative to a tensor's largest magnitude; allows for the rounding of another processor
_log = logging.getLogger("mmedge")


def _reproduces_reference_run(graph: StepGraph, bundle: Path) -> bool:
    """Return whether the weights of `graph` give the PyTorch outputs that `bundle` recorded.

    The graph's checksum cannot tell, because it also depends on the opset, the input size and the library versions.
    """
    try:
        expected = ReferenceRun.read(bundle)
        actual_outputs = graph.record_reference_run(expected.frames).outputs
    except (MMEdgeError, RuntimeError, AssertionError):  # a damaged file, or a frame size that the model rejects
        return False
    return actual_outputs.keys() == expected.outputs.keys() and all(
        actual_outputs[name].shape == array.shape
        and np.abs(actual_outputs[name] - array).max() <= _OUTPUT_TOLERANCE * max(np.abs(array).max(), 1)
        for name, array in expected.outputs.items()
    )


def _back_up_thresholds(manifest: Manifest, bundle: Path) -> Path:
    """Write the thresholds of `manifest` to a new file in `bundle`, and return its path."""
    fields = {name: getattr(manifest, name) for name in ("threshold", "action_thresholds", "graph_sha256")}
    paths = (bundle / f"thresholds.backup-{number}.json" for number in count(1))
    path = next(path for path in paths if not path.exists(follow_symlinks=False))
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(msgspec.json.format(msgspec.json.encode(fields)) + b"\n")
    return path


def preserve_thresholds(graph: StepGraph, staging_directory: Path, bundle: Path) -> None:
    """Copy the thresholds of `bundle` to the staged manifest if the weights are the same, or else back them up."""
    try:
        previous = Manifest.read(bundle)
    except MMEdgeError:
        return
    manifest = Manifest.read(staging_directory)
    if previous.threshold != manifest.threshold:
        _log.warning(
            "The default threshold changes from %g to the config's %g.", previous.threshold, manifest.threshold
        )
    if not previous.action_thresholds:
        return
    has_same_scores = previous.activation == manifest.activation and (
        previous.graph_sha256 == manifest.graph_sha256 or _reproduces_reference_run(graph, bundle)
    )
    if has_same_scores:
        new_names = dict(zip(previous.classes, manifest.classes, strict=True))  # a class can have been renamed
        thresholds = {new_names[name]: threshold for name, threshold in previous.action_thresholds.items()}
        manifest.write(staging_directory, action_thresholds=thresholds)
        _log.info("Kept the %d saved thresholds, because the weights are unchanged.", len(thresholds))
    else:
        _log.warning(
            "The model has changed, so its %d saved thresholds no longer apply. They are backed up in %s. "
            "Run `mmedge eval --save-thresholds` to select new ones.",
            len(previous.action_thresholds),
            _back_up_thresholds(previous, bundle),
        )
