"""Reader for clip labels that are stored as a directory of videos per action."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mmedge.data.annotations.box_table import create_table
from mmedge.data.annotations.split_lists import parse_split_name
from mmedge.data.importers.context import ImportContext, VideoLabels
from mmedge.data.importers.video_index import escape_video_name
from mmedge.utils.errors import MMEdgeError
from mmedge.video.probe import VideoInfo


def create_whole_clip_table(video: VideoInfo, action: int) -> np.ndarray:
    """Return the table of a clip label: a box with `action` that covers each frame of `video`."""
    return create_table(np.arange(len(video.times)), (0, 0, *video.size), action, person=0)


def read_class_directories(directory: Path, context: ImportContext) -> Iterator[VideoLabels]:
    video_root = context.video_index.root.resolve()
    if not directory.resolve().is_relative_to(video_root):
        raise MMEdgeError(
            f"{directory} contains no label file. If it has a directory of videos per action, omit --videos."
        )
    prefix = escape_video_name(directory.resolve().relative_to(video_root).as_posix())
    relative_paths = {
        name: Path(name).relative_to(prefix) for name in context.video_index.paths if Path(name).is_relative_to(prefix)
    }
    # In the layout SPLIT/ACTION/VIDEO, the first directory is not an action.
    has_splits = all(parse_split_name(path.parts[0]) for path in relative_paths.values() if len(path.parts) > 1)
    action_depth = 1 if has_splits else 0
    if len({path.parts[action_depth] for path in relative_paths.values() if len(path.parts) > action_depth + 1}) < 2:
        raise MMEdgeError(
            f"{directory} must contain label files, or a directory of videos for each of at least 2 actions."
        )
    for name, path in relative_paths.items():
        if len(path.parts) <= action_depth + 1:
            raise MMEdgeError(f"{directory / path} is not in the directory of an action.")
        if context.is_video_readable(name):
            action = context.actions.get_or_add_index(path.parts[action_depth])
            table = create_whole_clip_table(context.get_video_info(name), action)
            yield VideoLabels(name, table, split=parse_split_name(path.parts[0]) if has_splits else None)
