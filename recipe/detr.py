"""Inference with the person detector that export_detr.py writes."""

from pathlib import Path

import numpy as np

from mmedge.runtime.backends.openvino_import import import_openvino
from mmedge.video.resize import resize_image, to_frame_input


class Detr:
    def __init__(self, path: Path) -> None:
        self._compiled_model = import_openvino().compile_model(path, "CPU")  # uses bf16 if the CPU supports it
        _, _, height, width = self._compiled_model.input().shape
        self._input_size = width, height

    def detect_people(self, rgb: np.ndarray, min_score: float) -> np.ndarray:
        """Return the (N, 4) pixel boxes in `rgb` that score at least `min_score`, by descending score."""
        detections = self._compiled_model(to_frame_input(resize_image(rgb, self._input_size)).astype(np.float32))[0]
        detections = detections[np.argsort(-detections[:, 4])]
        return detections[detections[:, 4] >= min_score, :4].clip(0, 1) * np.tile(rgb.shape[1::-1], 2)
