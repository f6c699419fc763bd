"""`recording.npz`: a short frame sequence with PyTorch's outputs, against which any back end can be verified."""

import zipfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from mmedge.formats.manifest import DETECTOR_OUTPUTS, REFERENCE_RUN_FILE
from mmedge.utils.errors import MMEdgeError

_INT8_KEY_PREFIX = "int8."
_MAX_BYTES = 2**31


@dataclass(frozen=True)
class ReferenceRun:
    frames: np.ndarray  # (N, H, W, 3) uint8, of the input size
    checked_indices: np.ndarray  # (C,) indices into `frames`, in ascending order
    outputs: dict[str, np.ndarray]  # name: (C, *the output's shape)
    detector_outputs: dict[str, np.ndarray] = field(default_factory=dict)  # of the person detector, on frame 0
    # Outputs of the int8 graph on ONNX Runtime. It is calibrated on real video, so these frames can saturate it.
    int8_outputs: dict[str, np.ndarray] = field(default_factory=dict)

    def write(self, bundle: Path) -> None:
        arrays = dict(self.outputs | self.detector_outputs, frames=self.frames, checked=self.checked_indices)
        arrays |= {_INT8_KEY_PREFIX + name: array for name, array in self.int8_outputs.items()}
        np.savez_compressed(bundle / REFERENCE_RUN_FILE, **arrays)  # type: ignore[arg-type]

    @classmethod
    def read(cls, bundle: Path) -> Self:
        path = bundle / REFERENCE_RUN_FILE
        try:
            with np.load(path, allow_pickle=False) as file:
                if sum(member.file_size for member in file.zip.infolist()) > _MAX_BYTES:
                    raise MMEdgeError(f"{path} decompresses to over {_MAX_BYTES >> 30} GB.")
                arrays = dict(file)
            detector_outputs = {name: arrays.pop(name) for name in DETECTOR_OUTPUTS if name in arrays}
            int8_outputs = {
                name.removeprefix(_INT8_KEY_PREFIX): arrays.pop(name)
                for name in list(arrays)
                if name.startswith(_INT8_KEY_PREFIX)
            }
            return cls(arrays.pop("frames"), arrays.pop("checked"), arrays, detector_outputs, int8_outputs)
        except (OSError, EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile, zlib.error) as error:
            raise MMEdgeError(f"{path} is missing or damaged. Copy the whole bundle again.") from error
