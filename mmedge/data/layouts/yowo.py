"""YOWO's layout of UCF101-24 and JHMDB: a text file per labelled frame, and a list of those files per split."""

from collections import defaultdict
from pathlib import Path, PurePosixPath

from mmedge.data.annotations.csv_reader import Row, read_lines, read_text
from mmedge.data.annotations.schema import KeyFrame, Labels, SplitRequest
from mmedge.utils.errors import MMEdgeError
from mmedge.video.random_access import ImageDirectorySource

EXPECTED_FILES = "{split}list.txt with labels/ and rgb-images/"


def is_layout_present(root: Path, request: SplitRequest) -> bool:
    return (root / f"{request.split}list.txt").is_file()


def _add_boxes(frame: KeyFrame, path: Path, class_count: int) -> None:
    for line_number, line in enumerate(read_text(path).splitlines(), start=1):
        if line.strip():
            row = Row(path, line_number, line.split())
            class_id = row.parse_integer(0, "class")
            if not 1 <= class_id <= class_count:
                raise row.create_error(f"class {class_id} is not between 1 and {class_count}.")
            frame.add_person(row.parse_box(1), [class_id - 1])


def read_labels(root: Path, request: SplitRequest) -> Labels:
    list_path = root / f"{request.split}list.txt"
    label_paths_by_video: dict[str, dict[int, Path]] = defaultdict(dict)
    for line in read_lines(list_path):
        entry = PurePosixPath(line.replace("\\", "/"))
        if len(entry.parts) < 3 or not entry.stem.isdecimal() or int(entry.stem) < 1:
            raise MMEdgeError(f"{list_path}: {line!r} is not of the form labels/CLASS/VIDEO/00001.txt.")
        video = "/".join(entry.parts[-3:-1])
        label_paths_by_video[video][int(entry.stem) - 1] = root / "labels" / video / f"{entry.stem}.txt"
    classes = request.classes or sorted(path.name for path in (root / "labels").glob("*") if path.is_dir())

    frames = []
    for video, label_paths in label_paths_by_video.items():
        source = ImageDirectorySource.from_directory(root / "rgb-images" / video, request.fps)
        if max(label_paths) >= source.frame_count:
            raise MMEdgeError(f"The frame {source.get_frame_path(max(label_paths))} is missing.")
        existing_filenames = {path.name for path in (root / "labels" / video).glob("*.txt")}
        for index in range(source.frame_count):
            frame = KeyFrame(video, source, index, index / source.fps)
            if index in label_paths:
                _add_boxes(frame, label_paths[index], len(classes))
            elif f"{index + 1:05d}.txt" in existing_filenames:
                continue  # labelled but excluded from the split, so not idle
            frames.append(frame)
    return Labels(classes, frames)
