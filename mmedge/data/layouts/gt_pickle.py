"""MMAction2's layout of UCF101-24 and JHMDB: one ground-truth pickle, and a directory of frames per video."""

from pathlib import Path
from typing import Any

from mmedge.data.annotations.schema import KeyFrame, Labels, SplitRequest
from mmedge.utils.errors import MMEdgeError
from mmedge.utils.safe_pickle import load_pickle
from mmedge.video.random_access import ImageDirectorySource

EXPECTED_FILES = "UCF101v2-GT.pkl with rgb-images/, or JHMDB-GT.pkl with Frames/"


def is_layout_present(root: Path, request: SplitRequest) -> bool:
    return any(root.glob("*-GT.pkl"))


def _build_key_frames(
    video: str, source: ImageDirectorySource, frame_count: int, tubes_by_action: dict[int, list[Any]]
) -> list[KeyFrame]:
    if source.frame_count < frame_count:
        raise MMEdgeError(f"The frame {source.get_frame_path(source.frame_count)} is missing.")
    frames = [KeyFrame(video, source, index, index / source.fps) for index in range(frame_count)]
    action_tubes = ((action, tube) for action, tubes in tubes_by_action.items() for tube in tubes)
    for tube_id, (action, tube) in enumerate(action_tubes):
        for frame_number, *box in tube.tolist():  # frame numbers are 1-based
            if 1 <= frame_number <= frame_count:
                frames[int(frame_number) - 1].add_person(tuple(box), [int(action)], tube_id)
    return frames


def read_labels(root: Path, request: SplitRequest) -> Labels:
    path = max(root.glob("*-GT.pkl"))  # UCF101v2, the corrected labels, sorts after UCF101
    ground_truth = load_pickle(path)
    image_directory = root / "Frames" if (root / "Frames").is_dir() else root / "rgb-images"
    try:
        classes = list(ground_truth["labels"])
        frame_counts = ground_truth["nframes"]
        tubes_by_video = ground_truth["gttubes"]
        videos = ground_truth[f"{request.split}_videos"][request.fold - 1]
    except (KeyError, IndexError, TypeError) as error:
        raise MMEdgeError(
            f"{path} has no labelled tubes for split {request.split!r}, fold {request.fold} ({error!r})."
        ) from error
    if request.classes and request.classes != classes:
        raise MMEdgeError(f"The classes in {path} differ from those in the config: {', '.join(classes)}.")
    frames = []
    for video in videos:
        source = ImageDirectorySource.from_directory(image_directory / video, request.fps)
        frames += _build_key_frames(video, source, frame_counts[video], tubes_by_video.get(video, {}))
    return Labels(classes, frames)
