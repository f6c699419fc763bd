"""Measures a model on a video as on a camera: the latency of each stage, then the throughput of all cores."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from prometheus_client import REGISTRY

from mmedge.formats.reference_run import ReferenceRun
from mmedge.runtime.backends.base import count_available_cores
from mmedge.runtime.backends.candidates import BackendConfig
from mmedge.runtime.config.site import Site, Source
from mmedge.runtime.inference.model import Model
from mmedge.runtime.inference.verification import verify_executor
from mmedge.runtime.pipeline.analyzer import SourceAnalyzer
from mmedge.utils.errors import MMEdgeError
from mmedge.video.model_input import create_model_input
from mmedge.video.reader import VideoFile

STAGES = ("Decode", "Resize", "Network", "Detect", "Track")
_WARMUP_FRAME_COUNT = 4  # analysed frames: the first initializes the state, and the others stabilize the timing
_MIN_TIMED_FRAMES = 3
_TARGET_UTILIZATION = 0.8  # the remainder is for the network stack and the outputs, and keeps queues short


class BenchmarkResult(NamedTuple):
    stage_seconds: np.ndarray  # (frames, stages) seconds for each analysed frame
    memory_megabytes: float  # of the whole process with one camera
    camera_capacity: float  # the number of cameras that all cores can sustain
    verification_error: str | None  # the error message, if verification against the reference run fails


class _FrameTiming(NamedTuple):
    stage_seconds: np.ndarray
    video_seconds: float  # video time since the previous analysed frame


def _iterate_frame_timings(model: Model, path: Path, rate: float) -> Iterator[_FrameTiming]:
    """Yield the timing of each analysed frame, looping the video at `path` as one endless stream."""
    analyzer = SourceAnalyzer(model, Site(), Source(str(path), rate))
    time_offset = previous_time = 0.0
    with VideoFile(path) as video:
        while True:
            stage_boundaries = [time.perf_counter()]
            for decoded_frame in video:
                frame = replace(decoded_frame, time=time_offset + decoded_frame.time)
                if not analyzer.is_frame_due(frame.time):
                    analyzer.submit_frame(frame)
                    continue
                stage_boundaries.append(time.perf_counter())
                create_model_input(frame, model.manifest.input_size)
                stage_boundaries.append(time.perf_counter())
                pending_result = analyzer.submit_frame(frame)
                assert pending_result is not None
                stage_boundaries.append(time.perf_counter())
                pending_result()
                stage_boundaries.append(time.perf_counter())
                analyzer.analyze_frame(frame, pending_result)
                yield _FrameTiming(np.diff([*stage_boundaries, time.perf_counter()]), frame.time - previous_time)
                stage_boundaries, previous_time = [time.perf_counter()], frame.time
            time_offset = frame.time + 1 / video.fps


def _collect_frame_timings(model: Model, path: Path, rate: float, seconds: float) -> list[_FrameTiming]:
    """Return the frame timings of at least `seconds` of processing, after the warm-up."""
    timings, elapsed_seconds = [], 0.0
    for timing in islice(_iterate_frame_timings(model, path, rate), _WARMUP_FRAME_COUNT, None):
        timings.append(timing)
        elapsed_seconds += timing.stage_seconds.sum()
        if elapsed_seconds >= seconds and len(timings) >= _MIN_TIMED_FRAMES:
            break
    return timings


def _compute_real_time_factor(timings: list[_FrameTiming]) -> float:
    """Return the seconds of video that were processed per second."""
    return sum(timing.video_seconds for timing in timings) / sum(timing.stage_seconds.sum() for timing in timings)


def run_benchmark(
    bundle: Path, backend_config: BackendConfig, video: Path, rate: float, seconds: float
) -> BenchmarkResult:
    """Measure `bundle` on `video`, analysing `rate` frames per second, for `seconds` per measurement.

    Call this in a dedicated process, because it reports the memory of the whole process.
    """
    model = Model.load(bundle, *backend_config, log_backend=False)
    single_stream_timings = _collect_frame_timings(model, video, rate, seconds)
    memory_megabytes = (REGISTRY.get_sample_value("process_resident_memory_bytes") or np.nan) / 2**20
    try:
        verify_executor(model.executor, ReferenceRun.read(bundle))
        verification_error = None
    except MMEdgeError as error:
        verification_error = str(error)

    del model
    model = Model.load(bundle, *backend_config, workers=2 * count_available_cores(), log_backend=False)
    worker_count = model.executor.worker_count
    with ThreadPoolExecutor(worker_count) as pool:
        futures = [pool.submit(_collect_frame_timings, model, video, rate, seconds) for _ in range(worker_count)]
    camera_capacity = _TARGET_UTILIZATION * sum(_compute_real_time_factor(future.result()) for future in futures)
    stage_seconds = np.stack([timing.stage_seconds for timing in single_stream_timings])
    return BenchmarkResult(stage_seconds, memory_megabytes, camera_capacity, verification_error)
