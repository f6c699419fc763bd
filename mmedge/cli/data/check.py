"""`mmedge data check`: report the errors and class distribution of a dataset, and draw a contact sheet."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from mmedge.data.annotations.box_table import ACTION_COLUMN, BOX_COLUMNS, FRAME_COLUMN, NO_ACTION, has_box
from mmedge.data.validation.contact_sheet import (
    DEFAULT_SHEET_NAME,
    is_contact_sheet,
    render_contact_sheet,
    render_tile,
    save_contact_sheet,
)
from mmedge.data.validation.dataset_directory import DatasetDirectory
from mmedge.utils.errors import MMEdgeError
from mmedge.utils.files import check_replaceable, write_atomically
from mmedge.video.random_access import VideoFileSource

_TILE_COUNT = 36


def _select_example_frames(dataset: DatasetDirectory, video_names: list[str]) -> Iterator[tuple[str, int]]:
    """Yield (video name, frame index) equally often for each action and for no action, spread over their videos."""
    videos_by_action: dict[float, list[str]] = defaultdict(list)
    for name in video_names:
        for action in np.unique(dataset.tables[name][:, ACTION_COLUMN]).tolist():
            videos_by_action[action].append(name)
    tiles_per_action = max(_TILE_COUNT // len(videos_by_action), 1)
    for action in sorted(videos_by_action, key=lambda action: (action == NO_ACTION, action)):
        names = videos_by_action[action]
        # The integer part of a position selects the video, and the fractional part selects the frame.
        for position in (np.arange(tiles_per_action) + 0.5) * len(names) / tiles_per_action:
            name = names[int(position)]
            table = dataset.tables[name]
            frames = table[table[:, ACTION_COLUMN] == action, FRAME_COLUMN]
            yield name, int(frames[int(position % 1 * len(frames))])


def _render_example_tile(dataset: DatasetDirectory, video_name: str, frame: int) -> Image.Image:
    table = dataset.tables[video_name]
    video = dataset.get_video_info(video_name)
    actions_by_box: dict[tuple[float, ...], list[str]] = {}
    for row in table[(table[:, FRAME_COLUMN] == frame) & has_box(table)]:
        action_names = actions_by_box.setdefault(tuple(row[BOX_COLUMNS]), [])
        if row[ACTION_COLUMN] != NO_ACTION:
            action_names.append(dataset.actions.names[int(row[ACTION_COLUMN])])
    caption = f"{video_name}, frame {frame}"
    return render_tile(VideoFileSource(video.path), video.times[frame], list(actions_by_box.items()), caption=caption)


def main(*, root: Path, sheet_path: Path | None, overwrite: bool) -> None:
    sheet_path = sheet_path or root / DEFAULT_SHEET_NAME
    if (suffix := sheet_path.suffix.lower()) not in (".jpg", ".jpeg", ".png"):
        raise MMEdgeError(f"--sheet must be a .jpg or .png file, got {sheet_path.name}.")
    check_replaceable(sheet_path, is_contact_sheet, overwrite)
    dataset = DatasetDirectory.read(root)
    report = dataset.inspect()
    errors = report.errors + dataset.find_leaks()
    if unlisted_videos := dataset.tables.keys() - {name for names in dataset.split_lists.values() for name in names}:
        report.warnings.append(
            f"{len(unlisted_videos)} labelled videos are in no split list, such as {min(unlisted_videos)}."
        )
    print(report.format_class_distribution())
    for warning in report.warnings:
        print(f"Warning: {warning}")
    for error in errors:
        print(f"Error: {error}")
    if report.renderable_videos:
        examples = dict.fromkeys(_select_example_frames(dataset, report.renderable_videos))
        sheet = render_contact_sheet([_render_example_tile(dataset, *example) for example in examples])
        with write_atomically(sheet_path) as temporary_path:
            save_contact_sheet(sheet, temporary_path, Image.registered_extensions()[suffix])
        print(f"Wrote {sheet_path}. Check that its boxes are aligned with the people.")
    if errors:
        raise MMEdgeError(f"{root} has {len(errors)} errors. The first: {errors[0]}" if len(errors) > 1 else errors[0])
