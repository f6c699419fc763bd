"""Drawing of results and zones on frames."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from PIL import Image, ImageDraw

from mmedge.core.results import ActionScores, FrameResult
from mmedge.core.types import Polygon
from mmedge.video.fonts import load_font, split_into_runs

_COLORS = ("#56b4e9", "#e69f00", "#2fd3a0", "#f0e442", "#ff8a5c", "#e79fc9")  # light enough for black text
_MAX_ACTION_LABELS = 3
_MIN_INSTALLED_FONT_SIZE = 14  # ideographs are illegible below this size
_LABEL_PADDING = 3


@lru_cache(maxsize=256)
def render_label(text: str, background_color: str, font_size: int, text_color: str = "black") -> Image.Image:
    """Return an image of one line of `text`, in any script that an installed font covers. Do not modify it."""
    runs = [
        (run, load_font(font_path, max(font_size, _MIN_INSTALLED_FONT_SIZE) if font_path else font_size))
        for run, font_path in split_into_runs(text)
    ]
    ascent = load_font(None, font_size).getmetrics()[0]
    descent = round(1.3 * font_size) - ascent
    for run, font in runs:
        if not run.isascii():
            _, top, _, bottom = font.getbbox(run, anchor="ls")
            ascent, descent = max(ascent, 1 - round(top)), max(descent, 1 + round(bottom))
    widths = [font.getlength(run) for run, font in runs]
    label = Image.new("RGB", (round(sum(widths)) + 2 * _LABEL_PADDING, ascent + descent), background_color)
    left: float = _LABEL_PADDING
    for (run, font), width in zip(runs, widths, strict=True):
        ImageDraw.Draw(label).text((left, ascent), run, text_color, font, anchor="ls")
        left += width
    return label


def format_action_labels(actions: ActionScores) -> list[str]:
    return [f"{action} {score:.2f}" for action, score in actions.items()][:_MAX_ACTION_LABELS]


def _draw_labels(image: Image.Image, anchor: list[float], lines: list[str], color: str, font_size: int) -> None:
    labels = [render_label(line, color, font_size) for line in lines]
    left, top = round(anchor[0]), max(round(anchor[1]) - sum(label.height for label in labels), 0)
    for label in labels:
        image.paste(label, (max(min(left, image.width - label.width), 0), top))
        top += label.height


def _compute_font_size(image: Image.Image) -> int:
    return max(min(image.size) // 32, 11)


def draw_box(image: Image.Image, box: list[float], lines: list[str], color: str, below: bool = False) -> None:
    """Draw `box`, with the text `lines` above its top edge, or above its bottom edge if `below` is set."""
    font_size = _compute_font_size(image)
    ImageDraw.Draw(image).rectangle(box, outline=color, width=font_size // 6 + 1)
    _draw_labels(image, [box[0], box[3 if below else 1]], lines, color, font_size)


def annotate_frame(rgb: np.ndarray, result: FrameResult) -> np.ndarray:
    """Return `rgb` with `result` drawn on it. `rgb` is not modified."""
    if not (result.people or result.actions):
        return rgb
    image = Image.fromarray(rgb)
    if result.actions:
        _draw_labels(image, [0, 0], format_action_labels(result.actions), _COLORS[0], _compute_font_size(image))
        return np.asarray(image)
    for person in reversed(result.people):  # so that the highest score is drawn on top
        first_label, *other_labels = format_action_labels(person.actions) or [""]
        lines = [f"#{person.id} {first_label}".strip(), *other_labels]
        draw_box(image, person.box, lines, _COLORS[person.id % len(_COLORS)])
    return np.asarray(image)


def draw_zones(image: Image.Image, included: Iterable[Polygon], ignored: Iterable[Polygon]) -> None:
    for polygons, color in ((included, "white"), (ignored, "red")):
        for polygon in polygons:
            vertices = [(x * (image.width - 1), y * (image.height - 1)) for x, y in polygon]
            ImageDraw.Draw(image).polygon(vertices, outline=color)
