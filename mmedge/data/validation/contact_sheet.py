"""Thumbnails of frames, with ground truth in green and predictions in orange."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps, PngImagePlugin

from mmedge.core.results import map_class_scores
from mmedge.core.scheduler import TIMESTAMP_TOLERANCE_SECONDS
from mmedge.video.drawing import draw_box, format_action_labels, render_label
from mmedge.video.random_access import FrameSource

type AnnotatedBox = tuple[Any, list[str]]  # a box in source pixels, and the lines of text to draw beside it
FULL_IMAGE_BOX = (0, 0, 2**15, 2**15)  # covers any image once it is clipped
DEFAULT_SHEET_NAME = "contact_sheet.jpg"
_SHEET_COMMENT = "mmedge contact sheet"
_GROUND_TRUTH_COLOR = "#2fd3a0"
_PREDICTION_COLOR = "#ffa64d"
_BACKGROUND_COLOR = "#202020"
_TILE_SIZE = (400, 300)
_TILE_MARGIN = 2
_CAPTION_HEIGHT = 16


def annotate_ground_truth(boxes: Iterable[Any], labels: np.ndarray, classes: list[str]) -> list[AnnotatedBox]:
    """Pair each box with the names of its actions. `labels` is an (N, classes) array of 0 and 1."""
    return [
        (box, list(map_class_scores(box_labels * 1, classes, 1)) or ["no action"])
        for box, box_labels in zip(boxes, labels, strict=True)
    ]


def annotate_predictions(
    boxes: Iterable[Any], scores: np.ndarray, classes: list[str], threshold: float | np.ndarray
) -> list[AnnotatedBox]:
    """Pair each box with its actions that reach `threshold`, omitting boxes with none. `scores` is (N, classes)."""
    lines_per_box = (format_action_labels(map_class_scores(box_scores, classes, threshold)) for box_scores in scores)
    return [(box, lines) for box, lines in zip(boxes, lines_per_box, strict=True) if lines]


def render_tile(
    frame_source: FrameSource,
    time: float,
    ground_truth: Sequence[AnnotatedBox],
    predictions: Sequence[AnnotatedBox] = (),
    caption: str = "",
) -> Image.Image:
    """Return an annotated thumbnail of the frame at `time`, in seconds."""
    (rgb,) = frame_source.read_images_at([time + TIMESTAMP_TOLERANCE_SECONDS])
    image = ImageOps.contain(Image.fromarray(rgb), _TILE_SIZE)
    scale = np.tile(np.divide(image.size, rgb.shape[1::-1]), 2)
    max_coordinates = np.tile(image.size, 2) - 1
    for annotated_boxes, color in ((ground_truth, _GROUND_TRUTH_COLOR), (predictions[::-1], _PREDICTION_COLOR)):
        for box, lines in annotated_boxes:
            scaled_box = (scale * box).clip(0, max_coordinates).tolist()
            draw_box(image, scaled_box, lines, color, below=color == _GROUND_TRUTH_COLOR)
    if caption:
        image = ImageOps.expand(image, (0, 0, _TILE_SIZE[0] - image.width, _CAPTION_HEIGHT), _BACKGROUND_COLOR)
        label = render_label(caption, _BACKGROUND_COLOR, 11, "white")
        image.paste(label, (0, image.height - _CAPTION_HEIGHT + (_CAPTION_HEIGHT - label.height) // 2))
    return image


def render_contact_sheet(tiles: Sequence[Image.Image]) -> Image.Image:
    """Arrange `tiles` in an approximately square grid."""
    column_count = math.ceil(math.sqrt(len(tiles)))
    row_count = math.ceil(len(tiles) / column_count)
    cell_width = max(tile.width for tile in tiles) + 2 * _TILE_MARGIN
    cell_height = max(tile.height for tile in tiles) + 2 * _TILE_MARGIN
    sheet = Image.new("RGB", (column_count * cell_width, row_count * cell_height), _BACKGROUND_COLOR)
    for index, tile in enumerate(tiles):
        row, column = divmod(index, column_count)
        sheet.paste(tile, (column * cell_width + _TILE_MARGIN, row * cell_height + _TILE_MARGIN))
    return sheet


def save_contact_sheet(sheet: Image.Image, path: Path, image_format: str) -> None:
    """Save `sheet` as "JPEG" or "PNG", with the comment by which `is_contact_sheet` recognizes it."""
    png_info = PngImagePlugin.PngInfo()
    png_info.add_text("comment", _SHEET_COMMENT)
    sheet.save(path, image_format, comment=_SHEET_COMMENT, pnginfo=png_info)


def is_contact_sheet(path: Path) -> bool:
    """Return whether `path` has the comment of a contact sheet, or else its default name and its grid width."""
    try:
        with Image.open(path) as image:
            if image.info.get("comment") in (_SHEET_COMMENT, _SHEET_COMMENT.encode()):
                return True
            return path.name == DEFAULT_SHEET_NAME and image.width % (_TILE_SIZE[0] + 2 * _TILE_MARGIN) == 0
    except (OSError, Image.DecompressionBombError):
        return False
