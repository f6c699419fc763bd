"""Synthetic videos of figures whose actions differ only in motion, so that no single frame identifies an action."""

import csv
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from mmedge.data.annotations.schema import Box
from mmedge.data.annotations.split_lists import encode_split_list
from mmedge.data.layouts import ava, boxes_csv
from mmedge.utils.files import write_directory_atomically
from mmedge.video.writer import save_video

_WIDTH, _HEIGHT, _FPS = 192, 144, 30
_MOTION_AMPLITUDES = {"dance": (12, 0), "jump": (0, 12), "stand": (0, 0)}  # in pixels, along x and y
_MOTION_PERIOD_FRAMES = 8
_AVA_ACTIONS = {"dance": (4, "dance"), "jump": (7, "jump/leap"), "stand": (12, "stand")}
_MARKER_FILE = "generated.txt"


@dataclass(frozen=True)
class _Figure:
    action: str
    box: Box  # at zero displacement
    color: tuple[int, ...]
    phase: float
    visible_frames: range

    def get_box(self, frame: int) -> Box:
        x, y = (
            round(amplitude * math.sin(2 * math.pi * frame / _MOTION_PERIOD_FRAMES + self.phase))
            for amplitude in _MOTION_AMPLITUDES[self.action]
        )
        return (self.box[0] + x, self.box[1] + y, self.box[2] + x, self.box[3] + y)


def _generate_figures(generator: np.random.Generator, first_action: int, frame_count: int) -> list[_Figure]:
    """Return one or two figures, in separate halves of the image, that disappear before the video ends."""
    figures = []
    for index, side in enumerate(generator.permutation(2)[: generator.integers(1, 3)]):
        width, height = generator.integers(36, 56), generator.integers(60, 96)
        left = side * _WIDTH // 2 + generator.integers(12, _WIDTH // 2 - width - 11)
        top = generator.integers(12, _HEIGHT - height - 11)
        action = list(_MOTION_AMPLITUDES)[(first_action + index * generator.integers(3)) % len(_MOTION_AMPLITUDES)]
        box = tuple(int(coordinate) for coordinate in (left, top, left + width, top + height))
        color = tuple(generator.integers(140, 256, 3).tolist())
        phase = generator.uniform(0, 2 * math.pi)
        figures.append(_Figure(action, box, color, phase, range(round(0.85 * frame_count))))
    return figures


def _generate_video(path: Path, seed: int, frame_count: int) -> list[_Figure]:
    generator = np.random.default_rng(seed)
    background = Image.fromarray(generator.integers(0, 110, (4, 5, 3), np.uint8)).resize((_WIDTH, _HEIGHT))
    figures = _generate_figures(generator, seed, frame_count)
    save_video(path, (_render_frame(background, figures, frame) for frame in range(frame_count)), _FPS)
    return figures


def _render_frame(background: Image.Image, figures: list[_Figure], frame: int) -> np.ndarray:
    draw = ImageDraw.Draw(image := background.copy())
    for figure, _ in _get_visible_figures(figures, frame):
        left, top, right, bottom = figure.get_box(frame)
        center_x, head_size = (left + right) / 2, (bottom - top) / 3
        draw.ellipse((center_x - head_size / 2, top, center_x + head_size / 2, top + head_size), figure.color)
        draw.rounded_rectangle((left, top + head_size, right - 1, bottom - 1), 8, figure.color)
    return np.asarray(image)


def _get_visible_figures(figures: list[_Figure], frame: int) -> list[tuple[_Figure, int]]:
    return [(figure, person) for person, figure in enumerate(figures) if frame in figure.visible_frames]


def _write_rows(path: Path, rows: Iterable[Iterable[object]]) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


def _generate_mmedge_rows(root: Path, names_by_seed: dict[int, str], frame_count: int) -> Iterator[Iterable[object]]:
    yield boxes_csv.COLUMNS
    for seed, name in names_by_seed.items():
        figures = _generate_video(root / "videos" / name, seed, frame_count)
        for frame in range(frame_count):
            visible_figures = _get_visible_figures(figures, frame)
            for figure, person in visible_figures:
                yield (name, frame, *figure.get_box(frame), figure.action, person)
            if not visible_figures:
                yield (name, frame, *[""] * 6)


def _write_mmedge_dataset(root: Path) -> None:
    names_by_seed: dict[int, str] = {}
    for split, seeds in {"train": range(60), "test": range(60, 66)}.items():
        names_by_seed |= {seed: f"{split}_{index}.mp4" for index, seed in enumerate(seeds)}
        (root / f"{split}.txt").write_bytes(encode_split_list([names_by_seed[seed] for seed in seeds]))
    _write_rows(root / boxes_csv.LABELS_FILE, _generate_mmedge_rows(root, names_by_seed, frame_count=60))
    boxes_csv.write_version(root)


def _generate_ava_rows(root: Path, seeds: range, duration_seconds: int) -> Iterator[Iterable[object]]:
    for seed in seeds:
        name = f"generated{seed:02d}"
        figures = _generate_video(root / "videos_15min" / f"{name}.mp4", seed, duration_seconds * ava.FPS)
        for second in range(ava.LABELLED_SECONDS.start, ava.SEGMENT_START_SECONDS + duration_seconds + 1):
            frame = (second - ava.SEGMENT_START_SECONDS) * ava.FPS - 1
            for figure, person in _get_visible_figures(figures, frame):
                box = np.divide(figure.get_box(frame), (_WIDTH, _HEIGHT) * 2)
                coordinates = (f"{coordinate:.3f}" for coordinate in box)
                yield (name, f"{second:04d}", *coordinates, _AVA_ACTIONS[figure.action][0], person)


def _write_ava_dataset(root: Path) -> None:
    (root / "annotations").mkdir()
    items = (f'item {{\n  name: "{name}"\n  id: {action_id}\n}}\n' for action_id, name in _AVA_ACTIONS.values())
    (root / ava.SCORED_LABEL_MAP).write_text("".join(items))
    for split, seeds in {"train": range(4), "val": range(4, 7)}.items():
        rows = _generate_ava_rows(root, seeds, duration_seconds=6)
        _write_rows(root / ava.LABELS_PATH_TEMPLATE.format(split=split), rows)
        (root / ava.EXCLUSIONS_PATH_TEMPLATE.format(split=split)).touch()


def write_dataset(layout: str, root: Path) -> bool:
    """Write a dataset in `layout` to `root`, which must be new or empty. Return False if it was already written."""
    marker_text = f"Made by: mmedge data synth --layout {layout}\n"
    if (root / _MARKER_FILE).is_file() and (root / _MARKER_FILE).read_text() == marker_text:
        return False
    with write_directory_atomically(root, marker_name=_MARKER_FILE) as staging_directory:
        {"mmedge": _write_mmedge_dataset, "ava": _write_ava_dataset}[layout](staging_directory)
        (staging_directory / _MARKER_FILE).write_text(marker_text)
    return True
