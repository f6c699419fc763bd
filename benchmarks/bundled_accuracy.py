"""Evaluate `mmedge run` on JHMDB's clips: unmodified, tiled 2x2, at 16:9, and cropped to the background."""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from pictures import read_video_frames

from mmedge.data.annotations.schema import KeyFrame
from mmedge.data.layouts import boxes_csv
from mmedge.datasets.transforms.mosaic import find_empty_window
from mmedge.evaluation.scoring.frame_map import ScoredFrame, compute_frame_ap
from mmedge.video.resize import resize_image
from mmedge.video.writer import save_video

_FPS = 30
_SOURCE_SIZE = (320, 240)
_WIDESCREEN_SIZE = (640, 360)
_WIDESCREEN_CROP_ROWS = 30  # removed from both the top and the bottom, which leaves 16:9
_VARIANT_NAMES = ["plain", "tiled", "wide"]


class Clip(NamedTuple):
    path: Path
    boxes: np.ndarray  # (frames, actors, 4)
    actions: list[int]  # the class index of each actor

    def read_frames(self) -> np.ndarray:
        return np.stack(read_video_frames(self.path, len(self.boxes)))


def read_videos(root: Path, split: str) -> tuple[list[list[KeyFrame]], list[str]]:
    """Return the key frames of each video in `split`, and the class names."""
    labels = boxes_csv.read_split_labels(root, split)
    return [list(frames) for _, frames in groupby(labels.frames, lambda frame: frame.video)], labels.classes


def build_actor_clip(frames: list[KeyFrame]) -> Clip:
    boxes = np.array([[frame.people[0].box] for frame in frames])
    return Clip(frames[0].frame_source.path, boxes, list(frames[0].people[0].actions))


def generate_tiled_clips(clips: list[Clip], output_directory: Path) -> Iterator[Clip]:
    """Tile `clips` 2x2 in seeded random groups. Each group is truncated to its shortest clip."""
    box_offsets = np.tile([(0, 0), (1, 0), (0, 1), (1, 1)], 2) * np.tile(_SOURCE_SIZE, 2)
    index_groups = np.random.default_rng(0).permutation(len(clips) // 4 * 4).reshape(-1, 4)
    for group_index, clip_indices in enumerate(index_groups):
        group = [clips[index] for index in clip_indices]
        frame_count = min(len(clip.boxes) for clip in group)
        tiles = [clip.read_frames()[:frame_count] for clip in group]
        images = np.concatenate([np.concatenate(row, axis=2) for row in (tiles[:2], tiles[2:])], axis=1)
        boxes = np.hstack([clip.boxes[:frame_count] for clip in group]) + box_offsets
        path = save_video(output_directory / f"tiled{group_index}.mp4", images, _FPS)
        yield Clip(path, boxes, [clip.actions[0] for clip in group])


def generate_widescreen_clips(clips: list[Clip], output_directory: Path) -> Iterator[Clip]:
    scale = _WIDESCREEN_SIZE[0] / _SOURCE_SIZE[0]
    for index, clip in enumerate(clips):
        crops = clip.read_frames()[:, _WIDESCREEN_CROP_ROWS:-_WIDESCREEN_CROP_ROWS]
        images = (resize_image(crop, _WIDESCREEN_SIZE) for crop in crops)
        boxes = ((clip.boxes - (0, _WIDESCREEN_CROP_ROWS) * 2) * scale).clip(0, _WIDESCREEN_SIZE * 2)
        yield Clip(save_video(output_directory / f"wide{index}.mp4", images, _FPS), boxes, clip.actions)


def generate_background_videos(videos: list[list[KeyFrame]], output_directory: Path) -> Iterator[Path]:
    """Crop each of `videos` to a region that overlaps no box in any frame, and resize it to the source size."""
    rng = np.random.default_rng(0)
    for index, frames in enumerate(videos):
        boxes = np.array([person.box for frame in frames for person in frame.people])
        if (window := find_empty_window(boxes, np.array(_SOURCE_SIZE), rng)) is not None:
            left, top, right, bottom = window.astype(int)
            crops = build_actor_clip(frames).read_frames()[:, top:bottom, left:right]
            images = (resize_image(crop, _SOURCE_SIZE) for crop in crops)
            yield save_video(output_directory / f"empty{index}.mp4", images, _FPS)


def run_inference(sources: Sequence[Path], *run_arguments: Any) -> list[dict[str, Any]]:
    """Run `mmedge run` on `sources`, and return its JSON Lines records."""
    command: list[Any] = [Path(sys.executable).with_name("mmedge"), "run", *sources, *run_arguments]
    output = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    return [json.loads(line) for line in output.splitlines()]


def evaluate_clips(clips: list[Clip], classes: list[str], run_arguments: list[Any]) -> dict[int, float]:
    """Return the frame AP by class index. A frame without an output record has no detections."""
    people_by_frame: dict[tuple[str, int], list[dict[str, Any]]] = defaultdict(list)
    for record in run_inference([clip.path for clip in clips], "--threshold", "0", *run_arguments):
        people_by_frame[record["source"], record["frame"]] = record["people"]
    frames = []
    for clip in clips:
        true_labels = np.eye(len(classes))[clip.actions]
        true_ids = np.arange(len(clip.actions))
        for frame_index, true_boxes in enumerate(clip.boxes):
            people = people_by_frame[str(clip.path), frame_index]
            boxes = np.reshape([person["box"] for person in people], (-1, 4))
            score_rows = [[person["actions"].get(name, 0) for name in classes] for person in people]
            scores = np.reshape(score_rows, (-1, len(classes)))
            frames.append(ScoredFrame(str(clip.path), frame_index, boxes, scores, true_boxes, true_labels, true_ids))
    return compute_frame_ap(frames, range(len(classes)))


def report_false_positives(label: str, sources: Sequence[Path], run_arguments: list[Any]) -> None:
    records = run_inference(sources, *run_arguments)
    positive_count = sum(bool(record["people"]) for record in records)
    rate = positive_count / len(records)
    print(f"{label}: a person in {positive_count} of {len(records)} frames ({rate:.2%})", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jhmdb", type=Path, help="JHMDB in mmedge's layout")
    parser.add_argument("--split", default="test")
    parser.add_argument("--model", type=Path, help="default: the bundled model")
    parser.add_argument("--precision", default="fp32")
    parser.add_argument("--forms", nargs="*", default=_VARIANT_NAMES, choices=_VARIANT_NAMES)
    parser.add_argument("--people", type=Path, help="the same split with bystanders, from recipe/label_bystanders.py")
    parser.add_argument("--empty", type=Path, nargs="+", default=[], help="additional videos that contain no people")
    options = parser.parse_args()
    run_arguments = ["--precision", options.precision, *(["--model", options.model] if options.model else [])]
    videos, classes = read_videos(options.jhmdb, options.split)
    clips = [build_actor_clip(frames) for frames in videos]

    with tempfile.TemporaryDirectory() as directory:
        variants = dict(
            plain=iter(clips),
            tiled=generate_tiled_clips(clips, Path(directory)),
            wide=generate_widescreen_clips(clips, Path(directory)),
        )
        for variant_name in options.forms:
            ap_by_class = evaluate_clips(list(variants[variant_name]), classes, run_arguments)
            class_summary = ", ".join(f"{classes[index]} {100 * ap:.1f}" for index, ap in ap_by_class.items())
            print(f"{variant_name}: frame-mAP {100 * fmean(ap_by_class.values()):.1f}\n  {class_summary}", flush=True)
        if options.people:
            videos_with_bystanders, _ = read_videos(options.people, options.split)
            crops = list(generate_background_videos(videos_with_bystanders, Path(directory)))
            report_false_positives(f"{len(crops)} empty crops", crops, run_arguments)
    for path in options.empty:
        report_false_positives(path.name, [path], run_arguments)


if __name__ == "__main__":
    main()
