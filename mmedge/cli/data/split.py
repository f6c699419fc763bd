"""`mmedge data split`: write the split lists of a public dataset."""

from pathlib import Path

from mmedge.data.annotations.split_lists import encode_split_list, get_video_directory
from mmedge.data.splits import split_videos
from mmedge.utils.errors import MMEdgeError
from mmedge.utils.files import create_staging_directory, move_files


def main(*, dataset: str, root: Path, by: str, seed: int) -> None:
    split_lists = split_videos(dataset, get_video_directory(root), by == "clip", seed)
    videos_by_filename = {f"{name}.txt": sorted(videos) for name, videos in split_lists.items()}
    if empty_lists := [name for name, videos in videos_by_filename.items() if not videos]:
        raise MMEdgeError(f"{root} has too few source videos to fill {empty_lists[0]}.")
    contents = {name: encode_split_list(videos) for name, videos in videos_by_filename.items()}
    for path in (path for split in ("train", "val", "test") for path in sorted(root.glob(f"{split}*.txt"))):
        if path.read_bytes() != contents.get(path.name):
            raise MMEdgeError(f"{path} contains a different split. Remove the existing split lists first.")
    with create_staging_directory(root) as staging_directory:
        for name, content in contents.items():
            (staging_directory / name).write_bytes(content)
        move_files(staging_directory, contents, root)
    for name, videos in videos_by_filename.items():
        print(f"{root / name}: {len(videos)} videos")
