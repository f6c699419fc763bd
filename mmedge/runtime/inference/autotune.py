"""Resolves `auto` to the fastest back end and precision that passes verification on this machine."""

import logging
import platform
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from mmedge.core.types import Precision
from mmedge.formats.manifest import Manifest, get_graph_filenames
from mmedge.formats.reference_run import ReferenceRun
from mmedge.runtime.backends import get_engine_class
from mmedge.runtime.backends.base import count_available_cores
from mmedge.runtime.backends.candidates import BackendConfig, list_backend_configs
from mmedge.runtime.inference.executor import StepExecutor
from mmedge.runtime.inference.verification import verify_executor
from mmedge.utils.cache import get_cache_path, write_cache_file
from mmedge.utils.errors import MMEdgeError

MAX_ACCURACY_LOSS = 1.0  # points of frame-mAP
_MIN_SPEEDUP = 1.1  # that a lower precision must achieve over fp32
_TIMING_ROUND_COUNT = 3
_MIN_STEPS_PER_ROUND = 2
_MIN_SECONDS_PER_ROUND = 0.08
_log = logging.getLogger("mmedge")

type ExecutorFactory = Callable[[BackendConfig], StepExecutor]


def is_auto_selectable(manifest: Manifest, precision: Precision) -> bool:
    """Return whether `auto` may select `precision`.

    Verification cannot detect a poor int8 calibration, so int8 requires a measured accuracy loss.
    """
    if (metadata := manifest.precisions.get(precision)) is None:
        return precision == "fp32"
    return precision != "int8" if metadata.cost is None else metadata.cost <= MAX_ACCURACY_LOSS


def select_backend_config(
    bundle: Path, manifest: Manifest, backend: str, precision: str, create_executor: ExecutorFactory
) -> BackendConfig:
    """Resolve `backend` and `precision`. Several candidates are timed once per machine, and the result is cached."""
    candidates = list_backend_configs(manifest, backend, precision)
    if precision == "auto":
        candidates = [config for config in candidates if is_auto_selectable(manifest, config.precision)]
    if len(candidates) == 1:
        return candidates[0]
    machine_key = [
        platform.node(),
        str(count_available_cores()),
        *(get_engine_class(config.backend).get_fingerprint() for config in candidates),
    ]
    candidates_by_name = {str(config).encode(): config for config in candidates}
    cache_path = get_cache_path("choices", *manifest.checksums.values(), *machine_key, *candidates_by_name)
    if cache_path.is_file() and (cached_config := candidates_by_name.get(cache_path.read_bytes())):
        return cached_config
    for name in {name for config in candidates for name in get_graph_filenames(*config)}:
        manifest.read_graph(bundle / name)  # a corrupt graph must raise, not influence the cached result
    _log.info("Selecting the fastest back end and precision for this model. The result is cached.")
    fastest_config = _find_fastest_valid_config(candidates, ReferenceRun.read(bundle), create_executor)
    write_cache_file(cache_path, str(fastest_config).encode())
    return fastest_config


def _find_fastest_valid_config(
    candidates: Sequence[BackendConfig], reference_run: ReferenceRun, create_executor: ExecutorFactory
) -> BackendConfig:
    """Compare each of `candidates` with the fastest so far, so that at most two executors are in memory."""
    best: StepExecutor | None = None
    error_messages = []
    # A TensorRT engine takes minutes to build, so it is not timed: the lowest precision that passes is selected.
    gpu_candidates = [config for config in reversed(candidates) if config.backend == "tensorrt"]
    for config in (*gpu_candidates, *(config for config in candidates if config not in gpu_candidates)):
        try:
            best = _select_faster_executor(best, create_executor(config), reference_run)
        except MMEdgeError as error:
            error_messages.append(str(error))
        if best and best.backend_config.backend == "tensorrt":
            break
    if best is None:
        raise MMEdgeError(error_messages[-1])
    for message in error_messages:
        _log.warning("Skipped a candidate: %s", message)
    return best.backend_config


def _select_faster_executor(
    best: StepExecutor | None, candidate: StepExecutor, reference_run: ReferenceRun
) -> StepExecutor:
    """Return `candidate` if it is faster than `best`, and `best` otherwise. Raise if it fails verification."""
    if best is not None:
        executors = best, candidate
        # The measurements are interleaved, so that a load spike affects both executors.
        rounds = [[_measure_step_seconds(executor) for executor in executors] for _ in range(_TIMING_ROUND_COUNT)]
        penalties = [1 if executor.backend_config.precision == "fp32" else _MIN_SPEEDUP for executor in executors]
        best_seconds, candidate_seconds = np.min(rounds, axis=0) * penalties
        if best_seconds <= candidate_seconds:
            return best
    verify_executor(candidate, reference_run)
    return candidate


def _measure_step_seconds(executor: StepExecutor) -> float:
    """Return the minimum duration of several steps, which is the statistic least affected by other load."""
    state = executor.create_state()
    image = np.zeros((*executor.manifest.input_size[::-1], 3), np.uint8)
    durations: list[float] = []
    while len(durations) < _MIN_STEPS_PER_ROUND or sum(durations) < _MIN_SECONDS_PER_ROUND:
        start_time = time.perf_counter()
        executor.step(image, state)
        durations.append(time.perf_counter() - start_time)
    return min(durations)
