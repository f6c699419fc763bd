"""Frame resizing, shared by training and the runtime."""

import numpy as np
from PIL import Image

_PADDING_VALUE = 114  # the grey level that YOLO detectors are trained with


def resize_image(rgb: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Resize (H, W, 3) uint8 `rgb` to `size` (width, height), with the antialiased bicubic of YOWOv2 training."""
    if rgb.shape[1::-1] == size:
        return rgb
    # A frame over four times `size` is first reduced by block averaging, which halves the time for 1080p.
    return np.asarray(Image.fromarray(rgb).resize(size, Image.Resampling.BICUBIC, reducing_gap=2))


def letterbox_image(rgb: np.ndarray, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Fit `rgb` into the top left of an image of `size`, at its aspect ratio. Return that and the (x, y) scale."""
    source_size = np.array(rgb.shape[1::-1])
    width, height = np.maximum(np.round(source_size * (size / source_size).min()), 1).astype(int).tolist()
    image = np.full((*size[::-1], 3), _PADDING_VALUE, np.uint8)
    image[:height, :width] = resize_image(rgb, (width, height))
    return image, (width, height) / source_size


def to_frame_input(image: np.ndarray) -> np.ndarray:
    """Return a (1, 3, H, W) view of the (H, W, 3) `image`, which is the layout of a graph's frame input."""
    return image.transpose(2, 0, 1)[None]
