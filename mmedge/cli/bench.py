"""`mmedge bench`: measures a bundle's speed on this machine, for each available back end and precision."""

import logging
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from tabulate import tabulate

from mmedge.formats.manifest import Manifest
from mmedge.runtime import Model
from mmedge.runtime.backends.base import count_available_cores
from mmedge.runtime.backends.candidates import BackendConfig, list_backend_configs
from mmedge.runtime.benchmark import STAGES, BenchmarkResult, run_benchmark
from mmedge.video.reader import VideoFile
from mmedge.video.resize import resize_image
from mmedge.video.writer import save_video

_log = logging.getLogger("mmedge")
_PERCENTILES = (50, 95, 99)
_VIDEO_SIZE, _VIDEO_FRAME_COUNT = (1280, 720), 30


def _generate_video(path: Path, fps: float) -> Path:
    """Write a slow horizontal pan with sensor noise to `path`."""
    rng = np.random.default_rng(0)
    width, height = _VIDEO_SIZE
    scene = resize_image(rng.integers(8, 248, (45, 80, 3), np.uint8), (width + _VIDEO_FRAME_COUNT, height))
    scene = np.minimum(scene, 250)
    noises = (rng.integers(0, 4, (height, width, 1), np.uint8) for _ in range(_VIDEO_FRAME_COUNT))
    return save_video(path, (scene[:, left : left + width] + noise for left, noise in enumerate(noises)), fps)


def _select_backend_config(bundle: Path, backend: str, precision: str) -> BackendConfig:
    model = Model.load(bundle, backend, precision, log_backend=False)
    model.stream()  # raises if a per-person model has no detector
    return model.executor.backend_config


def _format_measurement(result: BenchmarkResult) -> list[str]:
    times = [*result.stage_seconds.mean(axis=0), *np.percentile(result.stage_seconds.sum(axis=1), _PERCENTILES)]
    return [
        *(f"{1000 * seconds:.2f}" for seconds in times),
        f"{result.memory_megabytes:.0f}",
        f"{result.camera_capacity:.1f}",
    ]


def _format_table(results: dict[BackendConfig, BenchmarkResult]) -> str:
    headers = ["", *STAGES, *(f"p{percentile}" for percentile in _PERCENTILES), "MB", "Cameras"]
    rows = [[str(config), *_format_measurement(result)] for config, result in results.items()]
    return tabulate(rows, headers, "plain", stralign="right", colalign=["left"], disable_numparse=True)


def main(*, bundle: Path, backend: str, precision: str, video: Path | None, rate: float, seconds: float) -> None:
    configs = list_backend_configs(Manifest.read(bundle), backend, precision)
    results: dict[BackendConfig, BenchmarkResult] = {}
    with TemporaryDirectory() as directory:
        video = video or _generate_video(Path(directory, "camera.mp4"), rate)
        with VideoFile(video) as video_file:
            width, height = next(iter(video_file)).size
        selected_config = _select_backend_config(bundle, backend, precision)
        print(f"Milliseconds for each analysed frame of {width}x{height} video, on {count_available_cores()} cores.\n")
        for config in configs:
            _log.info("Measuring %s.", config)
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                results[config] = pool.submit(run_benchmark, bundle, config, video, rate, seconds).result()
    print(_format_table(results), end="\n\n")
    for error in filter(None, (result.verification_error for result in results.values())):
        print(error)
    camera_count = int(results[selected_config].camera_capacity)
    capacity = f"{camera_count} such camera{'' if camera_count == 1 else 's'} at {rate:g} analysed frames a second"
    print(f"`mmedge run` takes {selected_config}. With that, this box holds {capacity}.")
