"""Conversion of a frame to an action model's input, shared by training and the runtime.

A landscape or nearly square frame is stretched to the input size. That would make the people of a portrait frame
over twice as wide as those that the model was trained on, so it is first centred between black bars.
"""

import numpy as np

from mmedge.video.frame import Frame

BAR_VALUE = 0
# Models with a square input are also trained on landscape video, so a padded frame is at least this wide.
_MIN_PADDED_ASPECT_RATIO = 4 / 3
# Padding gains nothing on a nearly square frame, and recorders store 16:9 video at 8:9 (960x1080) without saying so.
_MAX_PORTRAIT_ASPECT_RATIO = 0.85


def compute_content_fraction(aspect_ratio: float, input_size: tuple[int, int]) -> float:
    """Return the fraction of the input's width that a frame fills. `aspect_ratio` is its displayed width / height.

    A portrait `input_size` (width, height) is meant for portrait video, so it has no bars.
    """
    width, height = input_size
    if aspect_ratio > _MAX_PORTRAIT_ASPECT_RATIO or width < height:
        return 1.0
    content_width = width * aspect_ratio / max(width / height, _MIN_PADDED_ASPECT_RATIO)
    bar_width = min(round((width - content_width) / 2), (width - 1) // 2)
    return 1 - 2 * bar_width / width


def create_model_input(
    frame: Frame, input_size: tuple[int, int], aspect_ratio: float | None = None
) -> tuple[np.ndarray, float]:
    """Return the (H, W, 3) uint8 input for `frame`, and the centred fraction of its width that the frame fills.

    `aspect_ratio` overrides that of `frame`.
    """
    aspect_ratio = aspect_ratio or float(frame.sample_aspect_ratio) * frame.size[0] / frame.size[1]
    content_fraction = compute_content_fraction(aspect_ratio, input_size)
    if content_fraction == 1:
        return frame.to_resized_rgb(input_size), content_fraction
    width, height = input_size
    bar_width = round(width * (1 - content_fraction) / 2)
    image = np.full((height, width, 3), BAR_VALUE, np.uint8)
    image[:, bar_width : width - bar_width] = frame.to_resized_rgb((width - 2 * bar_width, height))
    return image, content_fraction
