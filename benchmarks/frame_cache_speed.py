"""Time the frame cache's `stream.push` with the per-person head, on each back end, against three baselines.

clip:     the same model on 8 frames, exported unmodified
no cache: `push` for the same weights with the temporal shift disabled
bare:     only the graph of "no cache", without box pooling or the stream's Python code

The person boxes are constant, so no detector is timed.
"""

import argparse
import itertools
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from bundles import export_model, load_packaged_config
from seeded import build_seeded_model_from_clip
from tabulate import tabulate
from timing import BenchmarkCases, build_baseline_export_cases, measure_median_milliseconds, parse_options

from mmedge.deploy.clip_format import ClipFormat
from mmedge.formats.manifest import FRAME_INPUT, GRAPH_FILE
from mmedge.runtime import Model
from mmedge.runtime.backends import get_engine_class
from mmedge.runtime.backends.base import Graph
from mmedge.video.resize import to_frame_input

_MAX_PERSON_COUNT = 20


def build_stream_cases(backend: str, directory: Path, frames: np.ndarray, boxes: np.ndarray) -> BenchmarkCases:
    """Return the cases that run the bundles "cached" and "uncached" of `directory` on `backend`."""
    images = itertools.cycle(frames)
    cached_model = Model.load(directory / "cached", backend, detector=lambda rgb: boxes[:1])
    uncached_model = Model.load(directory / "uncached", backend, detector=lambda rgb: boxes[:1])
    cached_stream = cached_model.stream()
    uncached_stream = uncached_model.stream()
    all_boxes_stream = cached_model.stream(detector=lambda rgb: boxes)
    graph = Graph([(directory / "uncached" / GRAPH_FILE).read_bytes()], uncached_model.manifest.outputs)
    engine = get_engine_class(backend)(graph)
    return {
        "graph": lambda: engine.run({FRAME_INPUT: to_frame_input(next(images))}, {}, {}),
        "uncached": lambda: uncached_stream.push(next(images)),
        "cached": lambda: cached_stream.push(next(images)),
        "all_boxes": lambda: all_boxes_stream.push(next(images)),
    }


def measure_latencies(
    backbone: str, size: list[int] | None, backends: list[str], round_count: int, directory: Path
) -> dict[str, float]:
    """Return the median milliseconds of each case, keyed by "<backend> <case>"."""
    config_path = f"frame_cache/tsm_{backbone}_ava.py"
    cached_config = load_packaged_config(config_path)
    uncached_config = load_packaged_config(config_path, "model.backbone.shift=None")
    clip_format = ClipFormat.from_config(cached_config, size)
    frames = clip_format.generate_frames(2 * clip_format.length)
    clip = clip_format.extract_clip(frames, len(frames) - 1)
    model = build_seeded_model_from_clip(cached_config, clip)
    export_model(cached_config, model, directory / "cached", size=size)
    export_model(uncached_config, model, directory / "uncached", size=size)
    box_side = min(clip_format.size) / 2
    corners = np.random.default_rng(0).uniform(0, box_side, (_MAX_PERSON_COUNT, 2))
    boxes = np.hstack([corners, corners + box_side])

    cases: BenchmarkCases = {}
    for backend, clip_case in build_baseline_export_cases(model, clip, ["cls"], backends).items():
        backend_cases = {"clip": clip_case, **build_stream_cases(backend, directory, frames, boxes)}
        cases |= {f"{backend} {name}": case for name, case in backend_cases.items()}
    return measure_median_milliseconds(cases, round_count)


def measure_rows(options: argparse.Namespace) -> Iterator[list[str]]:
    for backbone in options.models:
        with tempfile.TemporaryDirectory() as directory:
            latencies = measure_latencies(backbone, options.size, options.backends, options.rounds, Path(directory))
        for backend in options.backends:
            clip_latency = latencies[f"{backend} clip"]
            push_latency = latencies[f"{backend} cached"]
            yield [
                backbone,
                backend,
                f"{clip_latency:.1f}",
                f"{push_latency:.2f}",
                f"1/{clip_latency / push_latency:.1f}",
                f"{push_latency / latencies[f'{backend} uncached'] - 1:+.0%}",
                f"{push_latency / latencies[f'{backend} graph'] - 1:+.0%}",
                f"{latencies[f'{backend} all_boxes'] / push_latency:.2f}x",
            ]


def main() -> None:
    options = parse_options(__doc__, ["mobilenetv2", "resnet50", "mobilevit", "swin_tiny"], default_round_count=10)
    ratio_headers = ["Of the clip", "Over no cache", "Over bare", f"{_MAX_PERSON_COUNT} people"]
    headers = ["Backbone", "Back end", "Clip, ms", "`push`, ms", *ratio_headers]
    rows = list(measure_rows(options))
    print(tabulate(rows, headers, "pipe", stralign="right", colalign=["left"] * 2, disable_numparse=True))


if __name__ == "__main__":
    main()
