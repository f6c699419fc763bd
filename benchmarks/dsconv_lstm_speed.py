"""Time one step of each LSTM cell at the paper's sizes, and `stream.push` for complete models.

The speed-up is relative to the first config on the same back end.
"""

import itertools
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import torch
from bundles import export_model, load_packaged_config
from mmaction.registry import MODELS
from seeded import build_seeded_model_from_clip
from tabulate import tabulate
from timing import (
    BenchmarkCases,
    build_baseline_export_cases,
    build_push_case,
    measure_median_milliseconds,
    parse_options,
)

from mmedge.deploy.clip_format import ClipFormat
from mmedge.runtime import Model

CELL_CONFIG_NAMES = ("conv_lstm_vgg16_ucf11", "dsconv_lstm_vgg16_ucf11")
MODEL_NAMES = ["dsconv_lstm_vgg16_ucf11", "conv_lstm_mobilenetv2_weizmann", "dsconv_lstm_mobilenetv2_weizmann"]
FEATURE_CHANNELS = 512  # of VGG-16's 7x7 feature map


class CellStep(torch.nn.Module):
    """One LSTM step, whose input is the features, the hidden state and the cell state concatenated by channel."""

    def __init__(self, config_name: str) -> None:
        super().__init__()
        neck_config = load_packaged_config(f"dsconv_lstm/{config_name}.py").model.neck
        self.layer = MODELS.build(dict(neck_config, in_channels=FEATURE_CHANNELS)).layers[0]
        self.channel_counts = [FEATURE_CHANNELS, self.layer.hidden_channels, self.layer.hidden_channels]

    def forward(self, inputs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        features, hidden, cell = inputs.split(self.channel_counts, dim=1)
        return self.layer.step(self.layer.from_input(features), hidden, cell)


def build_cell_cases(config_name: str, backends: list[str]) -> BenchmarkCases:
    module = CellStep(config_name).eval()
    inputs = torch.rand(1, sum(module.channel_counts), 7, 7)
    export_cases = build_baseline_export_cases(module, inputs, ["hidden", "cell"], backends)
    return {"pytorch": partial(module, inputs), **export_cases}


def build_push_cases(config_name: str, size: list[int] | None, backends: list[str], directory: Path) -> BenchmarkCases:
    config = load_packaged_config(f"dsconv_lstm/{config_name}.py")
    config.test_dataloader.dataset.metainfo = dict(classes=list(map(str, range(config.model.head.num_classes))))
    config.model.backbone.frozen = False  # so that batch norm updates its statistics for the seeded weights
    clip_format = ClipFormat.from_config(config, size)
    frames = clip_format.generate_frames(clip_format.length)
    model = build_seeded_model_from_clip(config, clip_format.extract_clip(frames, 1)[:, :, -2:])
    bundle = export_model(config, model, directory / config_name, size=size)
    return {backend: build_push_case(Model.load(bundle, backend, "fp32"), list(frames)) for backend in backends}


def measure_rows(label: str, cases_by_config: dict[str, BenchmarkCases], round_count: int) -> Iterator[list[str]]:
    cases = {
        f"{config_name} {backend}": case
        for config_name, config_cases in cases_by_config.items()
        for backend, case in config_cases.items()
    }
    latencies = measure_median_milliseconds(cases, round_count)
    baseline_name, backends = next(iter(cases_by_config.items()))
    for backend, config_name in itertools.product(backends, cases_by_config):
        latency = latencies[f"{config_name} {backend}"]
        speedup = latencies[f"{baseline_name} {backend}"] / latency
        yield [label, backend, config_name, f"{latency:.1f}", f"{speedup:.1f}x"]


@torch.no_grad()
def main() -> None:
    options = parse_options(__doc__, MODEL_NAMES, default_round_count=5)
    cases = {name: build_cell_cases(name, options.backends) for name in CELL_CONFIG_NAMES}
    rows = list(measure_rows("Cell", cases, options.rounds))
    with tempfile.TemporaryDirectory() as directory:
        cases = {
            name: build_push_cases(name, options.size, options.backends, Path(directory)) for name in options.models
        }
    rows.extend(measure_rows("`push`", cases, options.rounds))
    headers = ["Timed", "Back end", "Config", "ms", "Speed-up"]
    print(tabulate(rows, headers, "pipe", stralign="right", colalign=["left"] * 3, disable_numparse=True))


if __name__ == "__main__":
    main()
