"""The eight orientations in which an image can be stored: four rotations, each with or without a mirror."""

import struct
from typing import NamedTuple

import av
import numpy as np
from av.sidedata.sidedata import SideDataContainer, Type


class Orientation(NamedTuple):
    """The operations that make a stored image upright, in the order in which they apply."""

    transpose: bool = False
    flip_x: bool = False
    flip_y: bool = False

    @staticmethod
    def from_image(image: av.VideoFrame) -> "Orientation":
        """Return the orientation that is nearest to the display matrix of `image`."""
        # `image.side_data` would create a reference cycle, which keeps the pixels until the next garbage collection.
        matrix = SideDataContainer(image).get(Type.DISPLAYMATRIX)  # type: ignore[call-arg]
        if matrix is None:
            return Orientation()
        a, b, _, c, d = struct.unpack_from("=5i", bytes(matrix))  # (x, y) is displayed at (ax + cy, bx + dy)
        if abs(b) + abs(c) > abs(a) + abs(d):
            return Orientation(True, c < 0, b < 0)
        return Orientation(False, a < 0, d < 0)

    def rotate(self, degrees: int) -> "Orientation":
        """Return this orientation followed by a clockwise rotation by `degrees`, a multiple of 90."""
        orientation = self
        for _ in range(degrees // 90 % 4):
            orientation = Orientation(not orientation.transpose, not orientation.flip_y, orientation.flip_x)
        return orientation

    def transform_size(self, width: int, height: int) -> tuple[int, int]:
        """Convert a stored size to the upright size, or the reverse."""
        return (height, width) if self.transpose else (width, height)

    def transform_pixels(self, pixels: np.ndarray) -> np.ndarray:
        """Return an upright view of the (H, W, C) array `pixels`."""
        pixels = pixels.swapaxes(0, 1) if self.transpose else pixels
        return pixels[:: -1 if self.flip_y else 1, :: -1 if self.flip_x else 1]
