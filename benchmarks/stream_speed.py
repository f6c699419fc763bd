"""Time `stream.push` for YOWOv2 and YOWO-Stream, against two baselines that recompute YOWOv2's window for each frame.

eager clip:   the same weights in PyTorch, in fp32
plain export: the graph of the complete window, exported unmodified, on the same back end

YOWO-Stream uses the bundled weights and Nano's baselines. Only `push` includes the selection of detections.
"""

import tempfile
from functools import partial
from pathlib import Path

import torch
from bundles import export_model, load_packaged_config
from mmaction.apis import init_recognizer
from pictures import read_demo_frames
from seeded import build_seeded_model_from_clip
from tabulate import tabulate
from timing import (
    BenchmarkCases,
    build_backend_push_cases,
    build_baseline_export_cases,
    measure_median_milliseconds,
    parse_options,
)

from mmedge.deploy.clip_format import ClipFormat

_INPUT_SIZES = ([224, 224], [384, 288])
_REDUCED_PRECISIONS = ("bf16", "int8")
_YOWO_STREAM_LABEL = "YOWO-Stream"
_BACKEND_CONFIG_BY_HEADER = {
    "ncnn fp32": "ncnn in fp32",
    "OpenVINO fp32": "openvino in fp32",
    "bf16": "openvino in bf16",
    "int8": "openvino in int8",
}


def build_labeled_push_cases(label: str, bundle: Path, size: list[int]) -> BenchmarkCases:
    cases = build_backend_push_cases(bundle, read_demo_frames(size, 40))
    return {f"{label} {backend_config}": case for backend_config, case in cases.items()}


@torch.no_grad()
def measure_latencies(
    variant: str, size: list[int], backends: list[str], round_count: int, directory: Path
) -> dict[str, float]:
    """Return median milliseconds, keyed by "eager", "<backend>" (the plain export) or "<label> <backend config>"."""
    config = load_packaged_config(f"yowov2/yowov2_{variant}_ava.py")
    clip_format = ClipFormat.from_config(config, size)
    clip = clip_format.extract_clip(clip_format.generate_frames(clip_format.length), clip_format.length - 1)
    model = build_seeded_model_from_clip(config, clip)
    for level in model.head.levels:  # most points then exceed the threshold: the worst case for selecting detections
        level.conf_pred.bias.zero_()
        level.cls_pred.bias.zero_()
    export_backend = "ncnn" if variant in ("nano", "tiny") else "openvino"
    bundle = export_model(config, model, directory / variant, export_backend, size, _REDUCED_PRECISIONS)
    cases = build_baseline_export_cases(model, clip, ["conf", "cls", "box"], backends)
    cases["eager"] = partial(model, clip)
    cases |= build_labeled_push_cases(variant.title(), bundle, size)
    if variant == "nano":
        config = load_packaged_config("yowo_stream/yowo_stream_small_bundled.py")
        model = init_recognizer(config, "mmedge://bundled", "cpu")
        bundle = export_model(config, model, directory / "yowo_stream", "ncnn", size, _REDUCED_PRECISIONS)
        cases |= build_labeled_push_cases(_YOWO_STREAM_LABEL, bundle, size)
    return measure_median_milliseconds(cases, round_count)


def format_fp32_cells(label: str, latencies: dict[str, float], backends: list[str]) -> list[str]:
    pairs = [(latencies[backend], latencies[f"{label} {backend} in fp32"]) for backend in backends]
    return [f"{baseline:.1f} / {push:.1f} = {baseline / push:.2f}x" for baseline, push in pairs]


def format_precision_cells(label: str, latencies: dict[str, float]) -> list[str]:
    keys = [f"{label} {backend_config}" for backend_config in _BACKEND_CONFIG_BY_HEADER.values()]
    cells = [f"{latencies[key]:.1f}" if key in latencies else "" for key in keys]
    min_latency = min(latency for key, latency in latencies.items() if key.startswith(label))
    return [f"{latencies['eager']:.0f}", *cells, f"{latencies['eager'] / min_latency:.1f}x"]


def main() -> None:
    options = parse_options(__doc__, ["nano", "tiny", "medium", "large"], default_round_count=12)
    fp32_rows, precision_rows = [], []
    for variant in options.models:
        round_count = max(options.rounds // 4, 1) if variant == "large" else options.rounds
        labels = ["Nano", _YOWO_STREAM_LABEL] if variant == "nano" else [variant.title()]
        for size in [options.size] if options.size else _INPUT_SIZES:
            with tempfile.TemporaryDirectory() as directory:
                latencies = measure_latencies(variant, size, options.backends, round_count, Path(directory))
            size_label = "x".join(map(str, size))
            for label in labels:
                fp32_rows.append([label, size_label, *format_fp32_cells(label, latencies, options.backends)])
                precision_rows.append([label, size_label, *format_precision_cells(label, latencies)])
    headers = ["Model", "Size", *(f"Plain / `push` on {backend}, ms" for backend in options.backends)]
    print(tabulate(fp32_rows, headers, "pipe", stralign="right", colalign=["left"] * 2, disable_numparse=True))
    print()
    headers = ["Model", "Size", "Eager clip, ms", *_BACKEND_CONFIG_BY_HEADER, "Best against eager"]
    print(tabulate(precision_rows, headers, "pipe", stralign="right", colalign=["left"] * 2, disable_numparse=True))


if __name__ == "__main__":
    main()
