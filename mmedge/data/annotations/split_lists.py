"""Split lists: text files with the names of the videos in a split, one per line."""

import re
from pathlib import Path

from mmedge.data.annotations.csv_reader import read_lines
from mmedge.utils.errors import MMEdgeError
from mmedge.utils.file_names import escape_undecodable_bytes

SPLITS = ("train", "val", "test")
_SPLIT_SYNONYMS = {"training": "train", "valid": "val", "validation": "val", "testing": "test"}
_UCF101_LIST_DIRECTORIES = ("", "annotations", "ucfTrainTestlist")  # as in UCF101's archive and in MMAction2


def parse_split_name(text: str) -> str | None:
    """Return the element of SPLITS that `text` names, or None."""
    name = _SPLIT_SYNONYMS.get(text.lower(), text.lower())
    return name if name in SPLITS else None


def infer_split_from_path(label_path: Path) -> str | None:
    """Return the split named by a word of the stem of `label_path`, as in ava_val_v2.2.csv, or by its directory."""
    splits = set(filter(None, map(parse_split_name, re.findall(r"[A-Z]?[a-z]+|[A-Z]+", label_path.stem))))
    return splits.pop() if len(splits) == 1 else parse_split_name(label_path.parent.name)


def find_split_list_path(root: Path, split: str, fold: int) -> Path:
    """Return the first list that exists, trying mmedge's filenames before UCF101's, or else `{split}.txt`."""
    default_path = root / f"{split}.txt"
    ucf101_paths = (root / directory / f"{split}list{fold:02d}.txt" for directory in _UCF101_LIST_DIRECTORIES)
    candidates = (root / f"{split}{fold}.txt", default_path, *ucf101_paths)
    return next((path for path in candidates if path.exists()), default_path)


def read_split_list(root: Path, split: str, fold: int) -> list[str]:
    """Return the video names of `split`, with forward slashes and without duplicates."""
    lines = read_lines(find_split_list_path(root, split, fold))
    return list(dict.fromkeys(line.replace("\\", "/") for line in lines))


def get_video_directory(root: Path) -> Path:
    return root / "videos" if (root / "videos").is_dir() else root


def encode_split_list(videos: list[str]) -> bytes:
    if invalid_names := [video for video in videos if escape_undecodable_bytes(video) != video]:
        raise MMEdgeError(
            f"The file name {invalid_names[0]!r} is not valid UTF-8, as a split list requires. Rename it."
        )
    return "".join(f"{video}\n" for video in videos).encode()
