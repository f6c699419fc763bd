"""Time a training step on a dataset's short clips, and on the same content as hour-long 1080p files."""

import argparse
import re
import subprocess
import sys
from fractions import Fraction
from pathlib import Path
from statistics import fmean

import av
import numpy as np

from mmedge.cli.main import main as run_cli
from mmedge.data.annotations.box_table import BOX_COLUMNS, FRAME_COLUMN
from mmedge.data.layouts import boxes_csv
from mmedge.data.validation.dataset_directory import DatasetDirectory
from mmedge.video.random_access import VideoFileSource

_VIDEO_SIZE = (1920, 1080)
_FPS = 30
_MIN_FRAME_COUNT = 3600 * _FPS
_ENCODER_OPTIONS = {"preset": "veryfast", "b": "4M", "g": "250", "sc_threshold": "0"}  # a keyframe every 8 seconds
_VIDEO_FILE_NAMES = ("first.mp4", "second.mp4")
_TRAIN_SCRIPT = Path(__file__).parents[1] / "tools" / "train.py"


def concatenate_clips(dataset: DatasetDirectory, output_path: Path) -> np.ndarray:
    """Upscale and concatenate the training clips of `dataset`, and return the box table of the result."""
    tables = []
    frame_count = 0
    with av.open(str(output_path), "w") as container:
        stream = container.add_stream("libx264", _FPS, _ENCODER_OPTIONS)
        stream.codec_context.width, stream.codec_context.height = _VIDEO_SIZE
        for name in dataset.split_lists["train"]:
            video = dataset.get_video_info(name)
            table = dataset.tables[name].copy()
            table[:, FRAME_COLUMN] += frame_count
            table[:, BOX_COLUMNS] *= np.tile(np.divide(_VIDEO_SIZE, video.size), 2)
            tables.append(table)
            for image in VideoFileSource(video.path).read_images_at(video.times.tolist()):
                frame = av.VideoFrame.from_ndarray(image, "rgb24").reformat(*_VIDEO_SIZE, "yuv420p")
                frame.pts, frame.time_base = frame_count, Fraction(1, _FPS)
                container.mux(stream.encode(frame))
                frame_count += 1
        container.mux(stream.encode())
    return np.concatenate(tables)


def loop_video(input_path: Path, table: np.ndarray, output_path: Path) -> np.ndarray:
    """Repeat the packets of `input_path` for at least an hour, and return its box `table` repeated to match."""
    tables = []
    frame_count = 0
    with av.open(str(output_path), "w") as output_container:
        while frame_count < _MIN_FRAME_COUNT:
            with av.open(str(input_path)) as input_container:
                input_stream = input_container.streams.video[0]
                if frame_count == 0:
                    output_stream = output_container.add_stream_from_template(input_stream)
                timestamp_offset = int(frame_count / _FPS / (input_stream.time_base or 1))
                for packet in input_container.demux(input_stream):
                    if packet.pts is not None and packet.dts is not None:
                        packet.pts += timestamp_offset
                        packet.dts += timestamp_offset
                        packet.stream = output_stream
                        output_container.mux(packet)
                tables.append(table.copy())
                tables[-1][:, FRAME_COLUMN] += frame_count
                frame_count += input_stream.frames
    return np.concatenate(tables)


def build_long_video_dataset(dataset: DatasetDirectory, output_directory: Path) -> None:
    """Write the long videos under `output_directory`, and import them into its subdirectory "dataset"."""
    video_directory = output_directory / "videos"
    concatenated_path = output_directory / "concatenated.mp4"
    labels_path = output_directory / "labels.csv"
    video_directory.mkdir(parents=True)
    table = concatenate_clips(dataset, concatenated_path)
    tables = {name: loop_video(concatenated_path, table, video_directory / name) for name in _VIDEO_FILE_NAMES}
    boxes_csv.write_tables(labels_path, tables, dataset.actions)
    arguments = [labels_path, "--videos", video_directory, "--out", output_directory / "dataset"]
    run_cli(["data", "import", *map(str, arguments)])


def measure_step_seconds(dataset_directory: Path, work_directory: Path, step_count: int) -> float:
    command = [sys.executable, _TRAIN_SCRIPT, dataset_directory / "config.py", "--work-dir", work_directory]
    command += ["--no-validate", "--cfg-options", f"train_cfg.max_iters={step_count}"]
    log = subprocess.run(list(map(str, command)), capture_output=True, check=True, text=True).stdout
    return fmean(map(float, re.findall(r"Iter\(train\).*? time: ([\d.]+)", log)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path, help="a dataset of short clips, from `mmedge data import`")
    parser.add_argument("output_directory", type=Path, help="stores 4 GB of video, which later runs reuse")
    parser.add_argument("--steps", type=int, default=200)
    options = parser.parse_args()
    long_dataset = options.output_directory / "dataset"
    work_directory = options.output_directory / "work"
    if not long_dataset.exists():
        build_long_video_dataset(DatasetDirectory.read(options.dataset), options.output_directory)
    short_seconds = measure_step_seconds(options.dataset, work_directory, options.steps)
    long_seconds = measure_step_seconds(long_dataset, work_directory, options.steps)
    print(
        f"A step takes {short_seconds:.3f} s on the clips, and {long_seconds:.3f} s on hour-long 1080p files: "
        f"{short_seconds / long_seconds:.2f}x the speed."
    )


if __name__ == "__main__":
    main()
