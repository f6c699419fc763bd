"""Measure the time and peak memory of a `mmedge data import` process, on a million boxes in each label format."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from tabulate import tabulate

from mmedge.video.writer import save_video

type _Track = tuple[int, int, list[list[float]]]  # the video index, the person index, and one box per frame

_VIDEO_COUNT = 10
_PERSON_COUNT = 4
_IMAGE_SIZE = 64
_FPS = 25
_ACTIONS = ("sit", "walk", "wave", "fall")


def generate_tracks(frame_count: int) -> Iterator[_Track]:
    rng = np.random.default_rng(0)
    for video_index, person_index in np.ndindex(_VIDEO_COUNT, _PERSON_COUNT):
        boxes = rng.uniform(0, 30, (frame_count, 4)) + np.array([0, 0, 32, 32])
        yield video_index, person_index, boxes.round(2).tolist()


def generate_boxes_csv(frame_count: int) -> Iterator[str]:
    yield "video,frame,x1,y1,x2,y2,action,person\n"
    for video_index, person_index, boxes in generate_tracks(frame_count):
        for frame_index, box in enumerate(boxes):
            coordinates = ",".join(map(str, box))
            yield f"{video_index}.mp4,{frame_index},{coordinates},{_ACTIONS[person_index]},{person_index}\n"


def generate_ava_csv(frame_count: int) -> Iterator[str]:
    for video_index, person_index, boxes in generate_tracks(frame_count):
        for frame_index, box in enumerate(boxes):
            coordinates = ",".join(f"{coordinate / _IMAGE_SIZE:.3f}" for coordinate in box)
            yield f"{video_index},{frame_index / _FPS},{coordinates},{person_index + 1},{person_index}\n"


def generate_cvat_xml(frame_count: int) -> Iterator[str]:
    tasks = "".join(
        f"<task><id>{index}</id><size>{frame_count}</size><source>{index}.mp4</source></task>"
        for index in range(_VIDEO_COUNT)
    )
    yield f"<annotations><meta><project><tasks>{tasks}</tasks></project></meta>"
    for video_index, person_index, boxes in generate_tracks(frame_count):
        yield f'<track label="person" task_id="{video_index}">'
        for frame_index, box in enumerate(boxes, video_index * frame_count):
            coordinates = 'xtl="{}" ytl="{}" xbr="{}" ybr="{}"'.format(*box)
            action = f'<attribute name="action">{_ACTIONS[person_index]}</attribute>'
            yield f'<box frame="{frame_index}" keyframe="1" outside="0" occluded="0" {coordinates}>{action}</box>\n'
        yield "</track>"
    yield "</annotations>"


def generate_label_studio_json(frame_count: int) -> Iterator[str]:
    for video_index, person_index, boxes in generate_tracks(frame_count):
        percent_boxes = (np.array(boxes) * 100 / _IMAGE_SIZE).tolist()
        keyframes = [
            dict(frame=number, time=number / _FPS, enabled=True, rotation=0, x=x1, y=y1, width=x2 - x1, height=y2 - y1)
            for number, (x1, y1, x2, y2) in enumerate(percent_boxes, 1)
        ]
        if person_index == 0:
            yield "]}]}," if video_index else "["
            yield f'{{"data": {{"video": "{video_index}.mp4"}}, "annotations": [{{"result": ['
        else:
            yield ","
        yield json.dumps(dict(value=dict(labels=[_ACTIONS[person_index]], sequence=keyframes)))
    yield "]}]}]"


def measure_time_and_memory(arguments: list[str]) -> tuple[float, float]:
    """Run `mmedge` with `arguments`, and return the elapsed seconds and the peak resident megabytes."""
    command = [sys.executable, "-m", "mmedge", *arguments]
    start_time = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, wait_status, usage = os.wait4(process.pid, 0)
    if exit_code := os.waitstatus_to_exitcode(wait_status):
        raise SystemExit(f"mmedge {' '.join(arguments)} failed with exit code {exit_code}.")
    return time.perf_counter() - start_time, usage.ru_maxrss / 1024


def measure_rows(directory: Path, frame_count: int) -> Iterator[list[str]]:
    formats = {
        "`boxes.csv`": (generate_boxes_csv, "csv"),
        "AVA-style": (generate_ava_csv, "csv"),
        "CVAT": (generate_cvat_xml, "xml"),
        "Label Studio": (generate_label_studio_json, "json"),
    }
    for format_name, (generate_text, suffix) in formats.items():
        path = directory / f"{generate_text.__name__}.{suffix}"
        with path.open("w") as file:
            file.writelines(generate_text(frame_count))
        seconds, peak_megabytes = measure_time_and_memory(["data", "import", str(path), "--out", f"{path}.dataset"])
        yield [format_name, f"{path.stat().st_size / 1e6:.0f}", f"{seconds:.1f}", f"{peak_megabytes:.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="the number of boxes")
    frame_count = parser.parse_args().rows // _VIDEO_COUNT // _PERSON_COUNT
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        for video_index in range(_VIDEO_COUNT):
            image = np.full((_IMAGE_SIZE, _IMAGE_SIZE, 3), 20 * video_index, np.uint8)
            save_video(directory / f"{video_index}.mp4", [image] * frame_count, _FPS)
        items = (f'item {{ name: "{action}" id: {action_id} }}\n' for action_id, action in enumerate(_ACTIONS, 1))
        (directory / "map.pbtxt").write_text("".join(items))
        rows = list(measure_rows(directory, frame_count))
    headers = ["Format", "File, MB", "Seconds", "Peak MB"]
    print(tabulate(rows, headers, "pipe", stralign="right", colalign=["left"], disable_numparse=True))


if __name__ == "__main__":
    main()
