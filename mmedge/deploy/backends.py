"""Converts an exported bundle for one back end and verifies it on that back end."""

import logging
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from mmedge.deploy.bundle_files import add_files
from mmedge.deploy.ncnn import convert_to_ncnn
from mmedge.formats.manifest import Manifest
from mmedge.formats.reference_run import ReferenceRun
from mmedge.runtime import Model
from mmedge.runtime.backends import get_unavailable_reason
from mmedge.runtime.inference.verification import verify_executor

_log = logging.getLogger("mmedge")


def get_verification_backend(backend: str) -> str:
    """Return the back end that verifies a bundle exported for `backend`.

    A TensorRT bundle is often exported on a machine without a GPU. ONNX Runtime then verifies the same graph.
    """
    return "onnxruntime" if backend == "tensorrt" and get_unavailable_reason(backend) else backend


def _try_building_engines(graph_paths: Sequence[Path]) -> None:
    """Build an engine from each graph with TensorRT-RTX, if installed. No other TensorRT builds without a GPU."""
    if not (find_spec("tensorrt_rtx") and find_spec("cuda")):
        return
    from mmedge.runtime.backends.tensorrt_plans import LIBRARY_NAME, build_plan

    if LIBRARY_NAME == "tensorrt_rtx":
        for path in graph_paths:
            megabytes = len(build_plan(path.read_bytes())) >> 20
            _log.info("TensorRT-RTX built an engine of %d MB from %s.", megabytes, path.name)


def convert_bundle(bundle: Path, backend: str) -> None:
    """Add the files that `backend` needs to `bundle`, and verify the fp32 graph against the reference run."""
    graph_paths = [bundle / name for name in Manifest.read(bundle).checksums]
    if backend == "ncnn":
        add_files(bundle, convert_to_ncnn(bundle))
    model = Model.load(bundle, get_verification_backend(backend), "fp32", log_backend=False)
    difference = verify_executor(model.executor, ReferenceRun.read(bundle))
    _log.info("On %s, the outputs are within %.1e of PyTorch.", model.backend, difference)
    if model.backend != backend:
        _try_building_engines(graph_paths)
        _log.info("TensorRT is unavailable on this machine. Run `mmedge verify` on the device to check its engine.")
