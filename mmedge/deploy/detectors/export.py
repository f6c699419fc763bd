"""Adds a config's person detector to a bundle."""

from pathlib import Path
from typing import Any

import numpy as np

from mmedge.deploy.detectors.from_onnx import convert_onnx_detector
from mmedge.deploy.detectors.spec import DetectorSpec
from mmedge.formats.manifest import DETECTOR_FILE, DETECTOR_OUTPUTS, DetectorManifest, compute_checksum
from mmedge.utils.errors import MMEdgeError
from mmedge.utils.settings import parse_settings
from mmedge.video.resize import resize_image, to_frame_input


def export_detector(
    config: dict[str, Any], opset: int, image: np.ndarray, directory: Path
) -> tuple[DetectorManifest, dict[str, np.ndarray]]:
    """Write the detector's graph to `directory`.

    Return its manifest and the original detector's outputs for `image`, against which the graph is verified.
    """
    spec = parse_settings(config, DetectorSpec, "person_detector")
    if spec.config is not None:
        from mmedge.deploy.detectors.from_mmdet import convert_mmdet_detector  # slow to import

        graph = convert_mmdet_detector(spec, opset)
    elif spec.weights.lower().endswith(".onnx"):
        graph = convert_onnx_detector(spec)
    else:
        raise MMEdgeError(f"{spec.weights} is not an .onnx file. An MMDetection checkpoint needs its config as well.")
    (directory / DETECTOR_FILE).write_bytes(graph.onnx)
    frame = np.ascontiguousarray(to_frame_input(resize_image(image, graph.size)), np.float32)
    expected = dict(zip(DETECTOR_OUTPUTS, graph.run_reference(frame), strict=True))
    manifest = DetectorManifest(
        input_size=graph.size,
        candidates=expected["person_score"].shape[1],
        every=spec.every,
        min_score=spec.min_score,
        nms_iou=spec.nms_iou,
        graph_sha256=compute_checksum(graph.onnx),
    )
    return manifest, expected
