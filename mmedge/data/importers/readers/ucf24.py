"""Reader for UCF101-24's `finalAnnots.mat`."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from mmedge.data.annotations.box_table import TableBuilder
from mmedge.data.importers.context import ImportContext, VideoLabels
from mmedge.data.importers.interpolation import add_track, merge_person_tracks
from mmedge.utils.errors import MMEdgeError

SUFFIXES = (".mat",)
_CLIP_NAME_PATTERN = re.compile(r"(?P<source>v_[a-z]+_g(?P<group>\d\d))_c\d\d", re.IGNORECASE)
_LAST_TEST_GROUP = 7
_FRAME_COUNT_TOLERANCE = 2  # some clips have one frame fewer than their labels


def get_source_group(name: str) -> str | None:
    """Return the group of a UCF101 clip, or None for other names. The clips of a group are cut from one video."""
    return clip["source"] if (clip := _CLIP_NAME_PATTERN.fullmatch(Path(name).stem)) else None


def _get_official_split(name: str) -> str | None:
    """Return the split of a clip in the first fold of UCF101, whose test clips are used for validation."""
    if not (clip := _CLIP_NAME_PATTERN.fullmatch(Path(name).stem)):
        return None
    return "val" if int(clip["group"]) <= _LAST_TEST_GROUP else "train"


def _ensure_list(value: Any) -> list[Any]:
    return [value] if isinstance(value, dict) else list(value)


def _build_video_labels(
    name: str, clip: dict[str, Any], classes: dict[int, str], path: Path, context: ImportContext
) -> VideoLabels:
    video, builder = context.get_video_info(name), TableBuilder()
    # Frame numbers are 1-based and include repeated frames, which a video file may not store.
    frame_numbers = np.round(video.times * video.fps).astype(int) + 1
    if abs(frame_numbers[-1] - int(clip["num_imgs"])) > _FRAME_COUNT_TOLERANCE:
        raise MMEdgeError(f"{path} counts {clip['num_imgs']} frames in {name}, which has {frame_numbers[-1]}.")
    for person_id, tube in enumerate(_ensure_list(clip["tubes"])):
        # Boxes are stored as x, y, width, height, in an integer type in which their sums can overflow.
        boxes = np.array(tube["boxes"], float).reshape(-1, 4)
        boxes[:, 2:] += boxes[:, :2]
        box_indices = frame_numbers - int(tube["sf"])
        frames = np.flatnonzero((box_indices >= 0) & (box_indices < len(boxes)))
        action = context.actions.get_or_add_index(classes.get(int(tube["class"]), f"action {tube['class']}"))
        add_track(builder, frames, boxes[box_indices[frames]], [action], person_id)
    return VideoLabels(
        name, merge_person_tracks(builder.to_array()), is_exhaustive=True, split=_get_official_split(name)
    )


def matches_file(path: Path, context: ImportContext) -> bool:
    return path.suffix.lower() in SUFFIXES


def read_video_labels(path: Path, context: ImportContext) -> Iterator[VideoLabels]:
    """Yield the labels of each available video. The file covers the whole dataset, so missing videos are skipped."""
    try:
        from scipy.io import loadmat
    except ModuleNotFoundError as error:
        raise MMEdgeError(f"Reading {path} requires scipy. Install mmedge's `train` extra.") from error
    try:
        clips = _ensure_list(loadmat(path, variable_names=["annot"], simplify_cells=True)["annot"])
        # Class names occur only as the directories of the clips.
        directory_tubes = ((clip["name"].rpartition("/")[0], _ensure_list(clip["tubes"])) for clip in reversed(clips))
        classes = {int(tubes[0]["class"]): directory for directory, tubes in directory_tubes if directory and tubes}
        for clip in clips:
            # The file name of a clip includes its class, so it identifies the clip in any directory.
            references = clip["name"], clip["name"].rpartition("/")[2]
            if not (name := next(filter(None, map(context.video_index.find_video, references)), None)):
                context.skipped_videos.add(clip["name"])
            elif context.is_video_readable(name):
                yield _build_video_labels(name, clip, classes, path, context)
    except MMEdgeError:
        raise
    except Exception as error:  # scipy raises many exception types for malformed files
        raise MMEdgeError(f"{path} does not have the structure of UCF101-24's finalAnnots.mat ({error!r}).") from error
