"""Checks for dataset problems that degrade training or inflate scores. At most one frame per video is decoded."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from tabulate import tabulate

from mmedge.data.annotations.box_table import (
    ACTION_COLUMN,
    BOX_COLUMNS,
    FRAME_COLUMN,
    LINE_COLUMN,
    ActionVocabulary,
    compute_visible_fraction,
    find_box_unit_error,
    has_box,
)
from mmedge.data.layouts import boxes_csv
from mmedge.data.splits import SplitLists
from mmedge.utils.errors import MMEdgeError
from mmedge.video.probe import VideoInfo, compute_fingerprint

NO_IDLE_FRAMES_WARNING = "No frame is idle, so false positives in idle scenes are neither penalized nor measured."
_IDLE_ROW_LABEL = "(idle frames)"
_MAX_IMBALANCE_RATIO = 50  # between the box counts of the most common action and any other
_MIN_VISIBLE_FRACTION = 0.9
# Of the image height. This is 16 pixels of the bundled model's input, or two cells of its feature map.
_MIN_BOX_HEIGHT_FRACTION = 1 / 12


@dataclass
class ValidationReport:
    errors: list[str] = field(default_factory=list)  # problems that make training fail or ineffective
    warnings: list[str] = field(default_factory=list)
    renderable_videos: list[str] = field(default_factory=list)  # videos that contain all their labelled frames
    box_counts: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))  # by split, then action
    video_counts: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))

    def format_class_distribution(self) -> str:
        """Return a table of the box count and the video count of each action in each split."""
        splits = list(self.box_counts)
        actions = {action for counts in self.box_counts.values() for action in counts}
        rows = [
            [action, *(f"{self.box_counts[split][action]:,} ({self.video_counts[split][action]})" for split in splits)]
            for action in sorted(actions, key=lambda action: (action == _IDLE_ROW_LABEL, action.casefold()))
        ]
        return tabulate(
            rows,
            headers=["Boxes (videos)", *splits],
            tablefmt="plain",
            disable_numparse=True,
            colalign=["left", *["right"] * len(splits)] if rows else None,
        )


def _check_video(name: str, table: np.ndarray, video: VideoInfo, report: ValidationReport) -> None:
    boxes_csv.check_frames(Path(boxes_csv.LABELS_FILE), name, table, video)
    box_rows = table[has_box(table)]
    width, height = video.size
    report.renderable_videos.append(name)
    if message := find_box_unit_error(box_rows[:, BOX_COLUMNS], video.size):
        raise MMEdgeError(f"{name}: {message}")
    visible_fractions = compute_visible_fraction(box_rows[:, BOX_COLUMNS], video.size)
    if len(clipped_rows := box_rows[visible_fractions < _MIN_VISIBLE_FRACTION]):
        report.warnings.append(
            f"{name}: {len(clipped_rows):,} boxes extend outside the {width}x{height} image "
            f"or have no area, the first on line {clipped_rows[0, LINE_COLUMN]:.0f} of {boxes_csv.LABELS_FILE}."
        )


def _count_action_boxes(table: np.ndarray, actions: ActionVocabulary) -> Counter[str]:
    """Return the number of boxes by action name, and the number of idle frames under _IDLE_ROW_LABEL."""
    action_rows = table[table[:, ACTION_COLUMN] >= 0]
    indices, counts = np.unique(action_rows[:, ACTION_COLUMN].astype(int), return_counts=True)
    box_counts = Counter({actions.names[index]: int(count) for index, count in zip(indices, counts, strict=True)})
    idle_frame_count = len(np.setdiff1d(table[:, FRAME_COLUMN], action_rows[:, FRAME_COLUMN]))
    return box_counts + Counter({_IDLE_ROW_LABEL: idle_frame_count})


def _find_class_imbalances(box_counts: Mapping[str, Counter[str]]) -> Iterator[str]:
    """Yield warnings about missing and rare actions. `box_counts` is keyed by split, then by action."""
    if "train" not in box_counts:
        return
    train_counts = box_counts["train"] - Counter({_IDLE_ROW_LABEL: box_counts["train"][_IDLE_ROW_LABEL]})
    evaluation_counts = sum((counts for split, counts in box_counts.items() if split != "train"), Counter())
    if untrained_actions := sorted(evaluation_counts.keys() - train_counts.keys() - {_IDLE_ROW_LABEL}):
        yield f"No training video contains {', '.join(untrained_actions)}."
    if evaluation_counts and (unevaluated_actions := sorted(train_counts.keys() - evaluation_counts.keys())):
        yield f"No validation video contains {', '.join(unevaluated_actions)}, which will not be evaluated."
    max_count = max(train_counts.values(), default=0)
    rare_actions = sorted(action for action, count in train_counts.items() if count * _MAX_IMBALANCE_RATIO < max_count)
    if rare_actions:
        most_common = train_counts.most_common(1)[0][0]
        yield f"{', '.join(rare_actions)}: over {_MAX_IMBALANCE_RATIO} times fewer training boxes than {most_common}."


def find_split_leaks(videos: Iterable[tuple[str, str, Path]]) -> list[str]:
    """Return a message for each evaluation video that is also a training video, or a copy of one.

    Each item of `videos` is (split, name, path).
    """
    fingerprints = [(split, name, compute_fingerprint(path)) for split, name, path in videos if path.exists()]
    train_names = {fingerprint: name for split, name, fingerprint in fingerprints if split == "train"}
    messages = []
    for split, name, fingerprint in fingerprints:
        if split != "train" and fingerprint in train_names:
            relation = "also" if train_names[fingerprint] == name else f"a copy of {train_names[fingerprint]}"
            messages.append(f"{name}, in {split}, is {relation} in train, which inflates the score.")
    return messages


def inspect_dataset(
    tables: Mapping[str, np.ndarray],
    actions: ActionVocabulary,
    split_lists: SplitLists,
    get_video_info: Callable[[str], VideoInfo],
) -> ValidationReport:
    """Check the labels of every video in `split_lists`, and count its boxes."""
    report = ValidationReport()
    height_fractions_per_video = [np.zeros(0)]
    for split, name in ((split, name) for split, names in split_lists.items() for name in names):
        try:
            table = boxes_csv.get_video_table(tables, split, name)
            counts = _count_action_boxes(table, actions)
            report.box_counts[split].update(counts)
            report.video_counts[split].update(counts.keys())
            video = get_video_info(name)
            _check_video(name, table, video, report)
            boxes = table[has_box(table), BOX_COLUMNS]
            height_fractions_per_video.append((boxes[:, 3] - boxes[:, 1]) / video.size[1])
        except MMEdgeError as error:
            report.errors.append(str(error))
    report.warnings += _find_class_imbalances(report.box_counts)
    height_fractions = np.concatenate(height_fractions_per_video)
    if len(height_fractions) and not report.errors:
        if np.median(height_fractions) < _MIN_BOX_HEIGHT_FRACTION:
            report.warnings.append("The median box height is under 1/12 of the image height. Increase the input size.")
        if height_fractions.min() < 1 and not any(counts[_IDLE_ROW_LABEL] for counts in report.box_counts.values()):
            report.warnings.append(NO_IDLE_FRAMES_WARNING)
    return report
