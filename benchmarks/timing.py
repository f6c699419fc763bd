"""Interleaved latency measurement, and the options and cases that several benchmarks share."""

import argparse
import itertools
import statistics
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch

from mmedge.compat.log_filter import suppress_non_error_logs
from mmedge.deploy.tracing import trace_to_onnx
from mmedge.formats.manifest import Manifest
from mmedge.runtime import Model
from mmedge.runtime.backends import get_engine_class
from mmedge.runtime.backends.base import Graph
from mmedge.runtime.backends.candidates import list_backend_configs

type BenchmarkCases = dict[str, Callable[[], object]]

_TIME_SLICE_SECONDS = 0.25
_PAUSE_SECONDS = 0.05  # lets the previous case's worker threads stop spinning


def parse_options(description: str | None, default_models: list[str], default_round_count: int) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", default=default_models)
    parser.add_argument("--size", type=int, nargs=2, metavar=("WIDTH", "HEIGHT"), help="override the input size")
    parser.add_argument("--backends", nargs="+", default=["openvino", "onnxruntime"])
    parser.add_argument("--rounds", type=int, default=default_round_count)
    return parser.parse_args()


def measure_median_milliseconds(cases: BenchmarkCases, round_count: int) -> dict[str, float]:
    """Return the median latency of each of `cases`. They run round-robin, so background load affects all equally."""
    samples: dict[str, list[float]] = {name: [] for name in cases}
    for _, (name, run_case) in itertools.product(range(round_count), cases.items()):
        time.sleep(_PAUSE_SECONDS)
        run_case()  # warms the CPU caches
        deadline = time.perf_counter() + _TIME_SLICE_SECONDS
        while (start_time := time.perf_counter()) < deadline:
            run_case()
            samples[name].append(time.perf_counter() - start_time)
    return {name: 1000 * statistics.median(seconds) for name, seconds in samples.items()}


def build_push_case(model: Model, images: Sequence[np.ndarray]) -> Callable[[], object]:
    stream = model.stream()
    image_cycle = itertools.cycle(images)
    return lambda: stream.push(next(image_cycle))


def build_backend_push_cases(bundle: Path, images: Sequence[np.ndarray]) -> BenchmarkCases:
    """Return a `push` case for each back end in fp32, and for OpenVINO in its other precisions."""
    return {
        str(backend_config): build_push_case(Model.load(bundle, *backend_config), images)
        for backend_config in list_backend_configs(Manifest.read(bundle))
        if backend_config.precision == "fp32" or backend_config.backend == "openvino"
    }


@torch.no_grad()
def build_baseline_export_cases(
    module: torch.nn.Module, inputs: torch.Tensor, output_names: list[str], backends: list[str]
) -> BenchmarkCases:
    """Return a case for each of `backends` that runs PyTorch's unmodified ONNX export of `module` on `inputs`."""
    outputs = module(inputs)
    outputs = [outputs] if isinstance(outputs, torch.Tensor) else outputs
    output_shapes = {name: tuple(output.shape) for name, output in zip(output_names, outputs, strict=True)}
    with suppress_non_error_logs():
        graph = Graph([trace_to_onnx(module, [inputs], ["inputs"], output_names, opset=14)], output_shapes)
    engines = {backend: get_engine_class(backend)(graph) for backend in backends}
    return {backend: partial(engine.run, {"inputs": inputs.numpy()}, {}, {}) for backend, engine in engines.items()}
