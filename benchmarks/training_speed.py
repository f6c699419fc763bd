"""Time training and testing on JHMDB, with the runner that MMAction2's scripts build.

Training: the fraction of a step that is spent waiting for data, with two loader workers.
Testing: sequential frames, as in `mim test`, against the same frames with each clip decoded and scored independently.
"""

import argparse
import tempfile
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from bundles import load_packaged_config
from mmaction.registry import RUNNERS
from mmengine.hooks import Hook
from tabulate import tabulate

_CONFIG_PATHS = {
    "YOWOv2-Nano": "yowov2/yowov2_nano_jhmdb.py",
    "YOWO-Stream": "yowo_stream/yowo_stream_small_jhmdb.py",
    "Frame cache": "frame_cache/tsm_mobilenetv2_jhmdb.py",
}
_WARMUP_STEPS = 4  # not timed, because the loader workers are still filling their queues


class _TimingHook(Hook):
    def __init__(self) -> None:
        self.start_times: list[float] = []
        self.end_times: list[float] = []

    def _before_iter(self, *args: Any, **kwargs: Any) -> None:
        self.start_times.append(time.perf_counter())

    def _after_iter(self, *args: Any, **kwargs: Any) -> None:
        self.end_times.append(time.perf_counter())


def _run_timed_job(
    config_path: str, data_root: Path, mode: Literal["train", "test"], overrides: dict[str, Any]
) -> _TimingHook:
    config = load_packaged_config(config_path)
    for loader in (config.train_dataloader, config.test_dataloader):
        loader.dataset.data_root = str(data_root)
        loader.num_workers = 2
    config.val_cfg = config.val_dataloader = config.val_evaluator = config.default_hooks.checkpoint = None
    config.train_cfg = dict(type="IterBasedTrainLoop", max_iters=1)
    hook = _TimingHook()
    with tempfile.TemporaryDirectory() as directory:
        config.merge_from_dict(dict(overrides, work_dir=directory, log_level="ERROR", experiment_name=uuid.uuid4().hex))
        runner = RUNNERS.build(config)
        runner.register_hook(hook)
        getattr(runner, mode)()
    return hook


def measure_training_rows(data_root: Path, step_count: int = 20) -> Iterator[list[str]]:
    for model_name, config_path in _CONFIG_PATHS.items():
        overrides = {"train_cfg.max_iters": _WARMUP_STEPS + step_count, "param_scheduler": None}
        hook = _run_timed_job(config_path, data_root, "train", overrides)
        total_seconds = hook.end_times[-1] - hook.end_times[_WARMUP_STEPS - 1]
        data_seconds = sum(hook.start_times[_WARMUP_STEPS:]) - sum(hook.end_times[_WARMUP_STEPS - 1 : -1])
        yield [model_name, f"{1000 * total_seconds / step_count:.0f}", f"{data_seconds / total_seconds:.1%}"]


def measure_testing_rows(data_root: Path, frame_count: int = 200, round_count: int = 2) -> Iterator[list[str]]:
    for model_name, config_path in _CONFIG_PATHS.items():
        sequential_overrides: dict[str, Any] = {"test_dataloader.dataset.indices": frame_count}
        shuffled_sampler = dict(type="DefaultSampler", shuffle=True)
        per_clip_overrides = sequential_overrides | {"test_dataloader.sampler": shuffled_sampler}
        if "yowov2" not in config_path:
            per_clip_overrides["model.sampling.streamed"] = False
        if "yowo_stream" in config_path:
            per_clip_overrides["model.sampling.clip_len"] = 7  # its temporal receptive field
        latencies = [0.0, 0.0]  # mean milliseconds per frame
        for _ in range(round_count):
            for index, overrides in enumerate((per_clip_overrides, sequential_overrides)):
                hook = _run_timed_job(config_path, data_root, "test", overrides)
                latencies[index] += 1000 * (hook.end_times[-1] - hook.start_times[0]) / frame_count / round_count
        yield [model_name, *(f"{latency:.1f}" for latency in latencies), f"{latencies[0] / latencies[1]:.1f}x"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("jhmdb", type=Path, help="JHMDB in mmedge's layout")
    data_root = parser.parse_args().jhmdb
    headers = ["Model", "Training step, ms", "Waiting for data"]
    rows = list(measure_training_rows(data_root))
    print(tabulate(rows, headers, "pipe", stralign="right", colalign=["left"], disable_numparse=True))
    print()
    headers = ["Model", "Each clip by itself, ms", "`mim test`, ms", "Speed-up"]
    rows = list(measure_testing_rows(data_root))
    print(tabulate(rows, headers, "pipe", stralign="right", colalign=["left"], disable_numparse=True))


if __name__ == "__main__":
    main()
