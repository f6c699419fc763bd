"""Time `mmedge run --jsonl` on a file, against a baseline that only decodes it and runs the network.

Both are timed as processes, including start-up, and their runs are interleaved.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from pictures import read_demo_frames
from tabulate import tabulate

from mmedge.runtime import Model
from mmedge.utils.resources import BUNDLED_MODEL
from mmedge.video.reader import VideoFile
from mmedge.video.writer import save_video

_VIDEO_SIZES = ((320, 240), (1280, 720), (1920, 1080))
_FRAME_COUNT = 900
_FPS = 30


def run_baseline(source: str, bundle: str, backend: str) -> None:
    """Decode `source` and run one step per frame on a constant image, without colour conversion or resizing."""
    model = Model.load(bundle, backend)
    state = model.executor.create_state()
    image = np.full((*model.manifest.input_size[::-1], 3), 128, np.uint8)
    with VideoFile(Path(source)) as video:
        for _ in video:
            model.executor.step(image, state)


def time_command(command: list[str]) -> float:
    start_time = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start_time


def measure_first_line_latency(command: list[str]) -> float:
    start_time = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        next(process.stdout or iter(()))
        process.kill()
        return time.perf_counter() - start_time


def measure_row(source: Path, bundle: str, backend: str, round_count: int) -> list[str]:
    """Return the baseline's time, the time of `mmedge run`, their ratio, and the latency of the first result."""
    run_command = [sys.executable, "-m", "mmedge", "run", str(source), "--model", bundle, "--backend", backend]
    jsonl_command = [*run_command, "--jsonl", str(source.with_suffix(".jsonl"))]
    baseline_command = [sys.executable, __file__, "--baseline", str(source), "--model", bundle, "--backends", backend]
    measure_first_line_latency(run_command)  # caches the back end and precision that `auto` selects
    samples = [(time_command(baseline_command), time_command(jsonl_command)) for _ in range(round_count)]
    baseline_seconds, run_seconds = map(statistics.median, zip(*samples, strict=True))
    return [
        f"{baseline_seconds:.1f}",
        f"{run_seconds:.1f}",
        f"{run_seconds / baseline_seconds:.2f}x",
        f"{measure_first_line_latency(run_command):.1f}",
    ]


def measure_rows(options: argparse.Namespace, directory: Path) -> Iterator[list[str]]:
    for width, height in _VIDEO_SIZES:
        images = islice(cycle(read_demo_frames((width, height))), _FRAME_COUNT)
        source = save_video(directory / "source.mp4", images, _FPS)
        for backend in options.backends:
            yield [f"{width}x{height}", backend, *measure_row(source, options.model, backend, options.rounds)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=str(BUNDLED_MODEL))
    parser.add_argument("--backends", nargs="+", default=["openvino", "onnxruntime"])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--baseline", metavar="VIDEO", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.baseline:
        run_baseline(options.baseline, options.model, options.backends[0])
        return
    with tempfile.TemporaryDirectory() as directory:
        rows = list(measure_rows(options, Path(directory)))
    headers = ["Video", "Back end", "Decoding and network, s", "`mmedge run`, s", "Ratio", "First result, s"]
    print(tabulate(rows, headers, "pipe", stralign="right", colalign=["left"] * 2, disable_numparse=True))


if __name__ == "__main__":
    main()
