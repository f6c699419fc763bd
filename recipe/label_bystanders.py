"""Copy JHMDB's labels, and add DETR's boxes, without an action, for the people that they omit."""

import argparse
from itertools import pairwise
from pathlib import Path

import numpy as np
from detr import Detr

from mmedge.core.boxes import assign_nms_groups, compute_iou, get_kept_indices, match_greedy
from mmedge.data.annotations.box_table import BOX_COLUMNS, create_table
from mmedge.data.annotations.split_lists import encode_split_list
from mmedge.data.layouts import boxes_csv
from mmedge.video.reader import VideoFile

_MIN_SCORE = 0.85
_NMS_IOU = 0.4
_MIN_MATCH_IOU = 0.2
_DETECTION_INTERVAL = 6  # frames, in a clip that has bystanders


def detect_bystanders(detr: Detr, rgb: np.ndarray, actor_box: np.ndarray) -> np.ndarray:
    """Return the (N, 4) person boxes in `rgb` that remain after NMS against `actor_box` and each other."""
    boxes = np.vstack([actor_box, detr.detect_people(rgb, _MIN_SCORE)])
    kept_indices = get_kept_indices(assign_nms_groups(compute_iou(boxes[:, None], boxes) > _NMS_IOU))
    return boxes[kept_indices[1:]]


def interpolate_boxes(start_boxes: np.ndarray, end_boxes: np.ndarray, fraction: float) -> np.ndarray:
    """Interpolate matched boxes at `fraction` of the interval. An unmatched box is kept for its half of it."""
    matches = match_greedy(compute_iou(start_boxes[:, None], end_boxes), _MIN_MATCH_IOU)
    interpolated_boxes = [
        start_boxes[start_index] + fraction * (end_boxes[end_index] - start_boxes[start_index])
        for end_index, start_index in matches.items()
    ]
    if fraction < 0.5:
        unmatched_boxes = np.delete(start_boxes, list(matches.values()), axis=0)
    else:
        unmatched_boxes = np.delete(end_boxes, list(matches), axis=0)
    return np.vstack([unmatched_boxes, *interpolated_boxes])


def label_clip(detr: Detr, path: Path, actor_boxes: np.ndarray) -> dict[int, np.ndarray]:
    """Return the bystanders' boxes by frame index. `actor_boxes` has the shape (frames, 4)."""
    with VideoFile(path) as video:
        images = [frame.to_rgb() for frame in video]
    last_index = len(actor_boxes) - 1
    detections = {index: detect_bystanders(detr, images[index], actor_boxes[index]) for index in (0, last_index)}
    if any(map(len, detections.values())):
        sample_count = round(last_index / _DETECTION_INTERVAL) + 1
        inner_indices = np.linspace(0, last_index, sample_count).round().astype(int).tolist()[1:-1]
        detections |= {index: detect_bystanders(detr, images[index], actor_boxes[index]) for index in inner_indices}
    return detections | {
        index: interpolate_boxes(detections[start], detections[end], (index - start) / (end - start))
        for start, end in pairwise(sorted(detections))
        for index in range(start + 1, end)
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jhmdb", type=Path, help="JHMDB in mmedge's layout")
    parser.add_argument("detr", type=Path, help="the ONNX file from export_detr.py")
    parser.add_argument("output_directory", type=Path, help="the dataset directory to create")
    parser.add_argument("--split", default="train1")
    options = parser.parse_args()

    detr = Detr(options.detr)
    _, actions = boxes_csv.load_dataset_tables(options.jhmdb)
    options.output_directory.mkdir(parents=True)
    (options.output_directory / "videos").symlink_to(options.jhmdb.resolve() / "videos")
    tables = {}
    for name, video, actor_table in boxes_csv.iterate_split_tables(options.jhmdb, options.split, fold=1):
        bystanders = sorted(label_clip(detr, video.path, actor_table[:, BOX_COLUMNS]).items())
        bystander_tables = (create_table(np.full(len(boxes), index), boxes.round(1)) for index, boxes in bystanders)
        tables[name] = np.concatenate([actor_table, *bystander_tables])
    boxes_csv.write_tables(options.output_directory / boxes_csv.LABELS_FILE, tables, actions)
    # Write the split list last, so that an incomplete dataset fails to load.
    (options.output_directory / f"{options.split}.txt").write_bytes(encode_split_list(list(tables)))


if __name__ == "__main__":
    main()
