"""A decoded frame and its conversions. Training and the runtime share its orientation and color conversion."""

import threading
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import Self

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from mmedge.video.orientation import Orientation
from mmedge.video.resize import resize_image

DECODER_OPTIONS = {"max_pixels": str(8192 * 8192)}
FALLBACK_FPS = 25.0
_PADDING_ROWS = 32  # FFmpeg may read a few bytes past the last pixel
_DOWNSCALE_AREA_RATIO = 4  # a frame with over this many times a model input's pixels is downscaled first
_MAX_SAMPLE_ASPECT_RATIO = 10  # a ratio beyond this, or below its reciprocal, is a corrupt value

type Crop = tuple[float, float, float, float]  # x1, y1, x2, y2 as fractions of the width and height


class ReformatterCache:
    """FFmpeg's scalers, which are expensive to create, cached per purpose and thread."""

    def __init__(self) -> None:
        self._local = threading.local()

    def get_reformatter(self, purpose: str) -> VideoReformatter:
        return vars(self._local).get(purpose) or vars(self._local).setdefault(purpose, VideoReformatter())


@dataclass(frozen=True)
class Frame:
    number: int
    time: float
    image: av.VideoFrame
    reformatters: ReformatterCache
    stored_aspect_ratio: Fraction = Fraction(1)  # the sample aspect ratio of `image`, before any rotation
    _rotation: int = 0
    _crop: Crop | None = None
    _rgb_by_size: dict[tuple[int, int], np.ndarray] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def from_rgb(cls, rgb: np.ndarray, reformatters: ReformatterCache) -> Self:
        """Create a frame from a copy of the (H, W, 3) uint8 array `rgb`, so the caller may reuse the array."""
        height, width, _ = rgb.shape
        buffer = np.empty((height + _PADDING_ROWS, width, 3), np.uint8)[:height]
        buffer[:] = rgb
        image = av.VideoFrame.from_numpy_buffer(buffer, "rgb24")
        return cls(0, 0, image, reformatters, _rgb_by_size={(width, height): buffer})

    def with_view(self, rotation: int, crop: Crop | None) -> Self:
        """Return the frame of the upright `image`, rotated clockwise by `rotation` degrees and then cropped."""
        if rotation == self._rotation and crop == self._crop:
            return self
        return replace(self, _rotation=rotation, _crop=crop, _rgb_by_size={})

    @cached_property
    def size(self) -> tuple[int, int]:
        """The width and height after rotation and cropping."""
        left, top, right, bottom = self._region
        return right - left, bottom - top

    @property
    def sample_aspect_ratio(self) -> Fraction:
        """The displayed width of a pixel of the upright image, divided by its displayed height."""
        return 1 / self.stored_aspect_ratio if self._orientation.transpose else self.stored_aspect_ratio

    def to_rgb(self) -> np.ndarray:
        """Return the upright image as (H, W, 3) uint8. The conversion is lazy, so skipped frames avoid its cost."""
        if self.size not in self._rgb_by_size:
            rgb = self._convert_to_upright_rgb(self.image, "convert", self._region[:2], self.size)
            self._rgb_by_size[self.size] = rgb
        return self._rgb_by_size[self.size]

    def to_downscaled_rgb(self, size: tuple[int, int]) -> np.ndarray:
        """Return the upright image with each side limited to `size`. It is scaled before the costly RGB conversion."""
        width, height = map(min, size, self.size)
        x_scale, y_scale = width / self.size[0], height / self.size[1]
        full_width, full_height = round(self._uncropped_size[0] * x_scale), round(self._uncropped_size[1] * y_scale)
        left = min(round(self._region[0] * x_scale), full_width - width)
        top = min(round(self._region[1] * y_scale), full_height - height)
        stored_size = self._orientation.transform_size(full_width, full_height)
        reformatter = self.reformatters.get_reformatter("downscale")
        downscaled = reformatter.reformat(self.image, *stored_size, interpolation="AREA")
        return self._convert_to_upright_rgb(downscaled, "convert_downscaled", (left, top), (width, height))

    def to_resized_rgb(self, size: tuple[int, int]) -> np.ndarray:
        """Return the upright image at exactly `size` (width, height), as a model input.

        FFmpeg downscales a large frame first, because `resize_image` alone would take longer than the model.
        """
        if size not in self._rgb_by_size:
            is_large = self.size[0] * self.size[1] > _DOWNSCALE_AREA_RATIO * size[0] * size[1]
            self._rgb_by_size[size] = resize_image(self.to_downscaled_rgb(size) if is_large else self.to_rgb(), size)
        return self._rgb_by_size[size]

    def _convert_to_upright_rgb(
        self, image: av.VideoFrame, purpose: str, origin: tuple[int, int], size: tuple[int, int]
    ) -> np.ndarray:
        """Return the region of the upright `image` that has its top left corner at `origin`, and `size`."""
        pixels = self.reformatters.get_reformatter(purpose).reformat(image, format="rgb24").to_ndarray()
        (left, top), (width, height) = origin, size
        return np.ascontiguousarray(self._orientation.transform_pixels(pixels)[top : top + height, left : left + width])

    @cached_property
    def _orientation(self) -> Orientation:
        return Orientation.from_image(self.image).rotate(self._rotation)

    @cached_property
    def _uncropped_size(self) -> tuple[int, int]:
        return self._orientation.transform_size(self.image.width, self.image.height)

    @cached_property
    def _region(self) -> tuple[int, int, int, int]:
        """The crop in pixels of the rotated image, as (left, top, right, bottom). It has at least one pixel."""
        width, height = self._uncropped_size
        x1, y1, x2, y2 = self._crop or (0, 0, 1, 1)
        left, top = min(round(x1 * width), width - 1), min(round(y1 * height), height - 1)
        return left, top, max(round(x2 * width), left + 1), max(round(y2 * height), top + 1)


def get_sample_aspect_ratio(source: av.VideoStream | av.VideoCodecContext) -> Fraction:
    """Return the sample aspect ratio that `source` states, or 1 if it states no valid one."""
    ratio = source.sample_aspect_ratio
    if ratio and 1 / _MAX_SAMPLE_ASPECT_RATIO <= float(ratio) <= _MAX_SAMPLE_ASPECT_RATIO:
        return Fraction(ratio.numerator, ratio.denominator)
    return Fraction(1)


def decode_packet(decoder: av.VideoCodecContext, packet: av.Packet | None) -> tuple[list[av.VideoFrame], int]:
    """Return the frames that `packet` completes, and the number of lost or corrupt frames. None flushes `decoder`."""
    try:
        images = decoder.decode(packet)
    except av.FFmpegError:
        return [], 1
    return images, sum(image.is_corrupt for image in images)
