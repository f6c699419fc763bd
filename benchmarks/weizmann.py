"""Train the light DSconv-LSTM and the equivalent Conv-LSTM on Weizmann's three folds, and test on held-out people.

top-1:  `tools/test.py`, which streams each clip from its first frame
joined: the exported bundle on a fold's concatenated clips, scored on each clip's last frame, over five permutations

Run `mmedge data split weizmann data/weizmann` first. Completed runs in the work directory are reused. Validation on
the held-out people during training is only for the plot: the test always uses the last checkpoint.
"""

import argparse
import json
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from pictures import read_video_frames
from tabulate import tabulate

from mmedge.data.annotations.split_lists import get_video_directory, read_split_list
from mmedge.runtime import Model
from mmedge.utils.resources import PACKAGED_CONFIGS

DATA_ROOT = Path("data/weizmann")
TOOLS_DIRECTORY = PACKAGED_CONFIGS.parent / "tools"
CELL_LABELS = {"dsconv_lstm": "DSconv-LSTM", "conv_lstm": "Conv-LSTM"}
FOLDS = (1, 2, 3)
PERMUTATION_COUNT = 5
VALIDATION_INTERVAL = 50  # training steps
CONFIG_TEMPLATE = """_base_ = {base_config!r}
custom_hooks = [dict(_base_.custom_hooks[0], folder={feature_directory!r})]
train_dataloader = dict(dataset=dict(fold={fold}))
test_dataloader = dict(dataset=dict(fold={fold}))
val_dataloader = dict(_base_.test_dataloader, _delete_=True, dataset=dict(_base_.test_dataloader.dataset, fold={fold}))
val_evaluator = dict(_base_.test_evaluator, _delete_=True)
val_cfg = dict(_delete_=True, type="ValLoop")
train_cfg = dict(val_interval={validation_interval})
randomness = dict(seed={seed})
"""


def run_python(*arguments: object) -> None:
    subprocess.run([sys.executable, *map(str, arguments)], check=True, stdout=sys.stderr)


def write_config(cell: str, fold: int, seed: int, run_directory: Path) -> Path:
    source = CONFIG_TEMPLATE.format(
        base_config=str(PACKAGED_CONFIGS / "dsconv_lstm" / f"{cell}_mobilenetv2_weizmann.py"),
        feature_directory=str(run_directory.parent / "features"),
        fold=fold,
        seed=seed,
        validation_interval=VALIDATION_INTERVAL,
    )
    run_directory.mkdir(parents=True, exist_ok=True)
    config_path = run_directory / "config.py"
    config_path.write_text(source)
    return config_path


def train_and_export_model(config_path: Path, run_directory: Path) -> None:
    """Train, test and export, into the subdirectories "train", "test" and "bundle" of `run_directory`."""
    run_python(TOOLS_DIRECTORY / "train.py", config_path, "--work-dir", run_directory / "train", "--resume")
    checkpoint = (run_directory / "train/last_checkpoint").read_text()
    run_python(TOOLS_DIRECTORY / "test.py", config_path, checkpoint, "--work-dir", run_directory / "test")
    run_python("-m", "mmedge", "export", config_path, checkpoint, "--out", run_directory / "bundle")


def compute_concatenated_top1(bundle: Path, fold: int) -> float:
    """Stream the test clips of `fold` without resets, and return the top-1 percentage on their last frames."""
    model = Model.load(bundle, log_backend=False)
    clips = [
        (model.classes.index(name.partition("/")[0]), read_video_frames(get_video_directory(DATA_ROOT) / name))
        for name in read_split_list(DATA_ROOT, "test", fold)
    ]
    is_correct = []
    for seed in range(PERMUTATION_COUNT):
        stream = model.stream()
        for class_index, frames in random.Random(seed).sample(clips, len(clips)):
            *_, last_result = map(stream.push, frames)
            is_correct.append(last_result.scores.argmax() == class_index)
    return 100 * float(np.mean(is_correct))


def read_logged_values(run_directory: Path, key: str) -> dict[int, float]:
    """Return the values of the scalar `key` in the training log, by step."""
    paths = sorted(run_directory.glob("train/*/vis_data/scalars.json"))
    records = (json.loads(line) for path in paths for line in path.read_text().splitlines())
    values = {}
    step = 0
    for record in records:
        # A validation record has no "iter", so round the previous step up to the validation interval.
        step = record.get("iter", step + -step % VALIDATION_INTERVAL)
        if key in record:
            values[step] = record[key]
    return values


def load_or_compute_scores(cell: str, fold: int, seed: int, run_directory: Path) -> dict[str, float]:
    """Return the test metrics, with the concatenated top-1 as "joined" and the step's milliseconds as "step"."""
    scores_path = run_directory / "scores.json"
    if not scores_path.exists():
        train_and_export_model(write_config(cell, fold, seed, run_directory), run_directory)
        scores = json.loads(max(run_directory.glob("test/*/*.json")).read_text())
        scores["joined"] = compute_concatenated_top1(run_directory / "bundle", fold)
        scores["step"] = 1000 * np.median(list(read_logged_values(run_directory, "time").values()))
        scores_path.write_text(json.dumps(scores))
    return json.loads(scores_path.read_text())


def plot_convergence(directories_by_cell: dict[str, list[Path]], output_path: Path) -> None:
    figure = Figure(figsize=(8, 3), layout="constrained")
    titles = {"loss": "Training loss", "action/top1": "Top-1 on held-out people, %"}
    for axes, (key, title) in zip(figure.subplots(1, 2), titles.items(), strict=True):
        for cell, run_directories in directories_by_cell.items():
            curves = [read_logged_values(directory, key) for directory in run_directories]
            steps = list(curves[0])
            values = np.array([list(curve.values()) for curve in curves])
            axes.plot(steps, values.mean(axis=0), label=CELL_LABELS[cell])
            axes.fill_between(steps, values.min(axis=0), values.max(axis=0), alpha=0.15)
        axes.set(title=title, xlabel="Step")
        axes.legend(frameon=False)
    figure.savefig(output_path, dpi=110)


def build_row(cell: str, seed: int, run_directories: list[Path]) -> list[str]:
    fold_scores = [
        load_or_compute_scores(cell, fold, seed, directory)
        for fold, directory in zip(FOLDS, run_directories, strict=True)
    ]

    def compute_mean(key: str) -> float:
        return float(np.mean([scores[key] for scores in fold_scores]))

    return [
        CELL_LABELS[cell],
        str(seed),
        f"{compute_mean('action/top1'):.1f}",
        ", ".join(f"{scores['action/top1']:.1f}" for scores in fold_scores),
        f"{compute_mean('action/end_top1'):.1f}",
        f"{compute_mean('joined'):.1f}",
        f"{compute_mean('step'):.0f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cells", nargs="*", default=list(CELL_LABELS))
    parser.add_argument("--work-dir", type=Path, default=Path("work_dirs/weizmann"))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()

    work_directory = options.work_dir.absolute()
    directories_by_cell = {
        cell: [work_directory / f"{cell}_fold{fold}_seed{options.seed}" for fold in FOLDS] for cell in options.cells
    }
    headers = ["Cell", "Seed", "Top-1", "By fold", "At the clip's end", "Joined", "Training step, ms"]
    rows = [build_row(cell, options.seed, directories) for cell, directories in directories_by_cell.items()]
    print(tabulate(rows, headers, "pipe", stralign="right", colalign=["left"], disable_numparse=True))
    plot_convergence(directories_by_cell, work_directory / "convergence.png")


if __name__ == "__main__":
    main()
