"""Create a dataset of background videos by panning over the JPEG images in which DETR detects no person."""

import argparse
from pathlib import Path

import numpy as np
from detr import Detr
from PIL import Image

from mmedge.data.annotations.box_table import ActionVocabulary, create_table
from mmedge.data.annotations.split_lists import encode_split_list
from mmedge.data.layouts.boxes_csv import LABELS_FILE, write_tables
from mmedge.video.writer import save_video

_VIDEO_SIZE = (320, 240)
_FPS = 30
_FRAME_COUNT = 12
_MIN_SIDE_PIXELS = 180
_MIN_SCORE = 0.3  # low, because an undetected person would be labelled as background


def write_panning_video(image: Image.Image, output_path: Path, rng: np.random.Generator) -> None:
    """Write a video of a 4:3 crop that pans across `image` or, with probability 0.5, is static."""
    crop_size = 0.9 * np.array(_VIDEO_SIZE) * np.divide(image.size, _VIDEO_SIZE).min()
    max_corner = image.size - crop_size
    start_corner = rng.uniform(0, max_corner)
    end_corner = (start_corner + rng.integers(2) * rng.normal(0, 0.05 * crop_size)).clip(0, max_corner - 0.01)
    crop_boxes = ((*corner, *(corner + crop_size)) for corner in np.linspace(start_corner, end_corner, _FRAME_COUNT))
    save_video(output_path, (np.asarray(image.resize(_VIDEO_SIZE, box=box)) for box in crop_boxes), _FPS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image_directory", type=Path, help="searched recursively")
    parser.add_argument("detr", type=Path, help="the ONNX file from export_detr.py")
    parser.add_argument("output_directory", type=Path, help="the dataset directory to create")
    options = parser.parse_args()

    detr = Detr(options.detr)
    rng = np.random.default_rng(0)
    video_names = []
    options.output_directory.mkdir(parents=True)
    for index, path in enumerate(sorted(options.image_directory.rglob("*.jpg"))):
        image = Image.open(path).convert("RGB")
        if min(image.size) >= _MIN_SIDE_PIXELS and not len(detr.detect_people(np.asarray(image), _MIN_SCORE)):
            video_names.append(f"{index}.mp4")
            write_panning_video(image, options.output_directory / "videos" / video_names[-1], rng)
    tables = dict.fromkeys(video_names, create_table(np.arange(_FRAME_COUNT)))
    write_tables(options.output_directory / LABELS_FILE, tables, ActionVocabulary())
    (options.output_directory / "train.txt").write_bytes(encode_split_list(video_names))


if __name__ == "__main__":
    main()
