"""Converts a YOLOX or RTMDet detector from an MMDetection config and checkpoint."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmdet.models import RTMDetHead, RTMDetSepBNHead, YOLOXHead
from mmdet.registry import MODELS
from mmdet.structures.bbox import distance2bbox
from mmengine import Config, DefaultScope
from mmengine.model import revert_sync_batchnorm
from mmengine.runner import CheckpointLoader
from torch import Tensor, nn

from mmedge.core.detections import check_input_size
from mmedge.deploy.configs import get_test_dataset_config, read_config
from mmedge.deploy.detectors.spec import DetectorGraph, DetectorSpec
from mmedge.deploy.tracing import trace_to_onnx
from mmedge.formats.manifest import DETECTOR_OUTPUTS, FRAME_INPUT
from mmedge.models.checkpoints.loading import check_weights_match, extract_state_dict, get_checkpoint_classes
from mmedge.models.layers import flatten_feature_maps
from mmedge.utils.errors import MMEdgeError

_SUPPORTED_HEADS = (YOLOXHead, RTMDetHead, RTMDetSepBNHead)
# Released checkpoints also contain EMA copies of the weights and the constants of the data preprocessor.
_IGNORED_KEY_PREFIXES = ("ema_", "data_pre")


class _PersonCandidates(nn.Module):
    """Computes the box and the person score of every prior, before NMS."""

    def __init__(self, detector: Any, person_index: int) -> None:
        super().__init__()
        self.detector = detector
        self.person_index = person_index

    def forward(self, frame: Tensor) -> tuple[Tensor, Tensor]:
        preprocessor, head = self.detector.data_preprocessor, self.detector.bbox_head
        frame = frame if preprocessor._channel_conversion else frame[:, [2, 1, 0]]  # mmdet reads images as BGR
        frame = (frame - preprocessor.mean) / preprocessor.std if preprocessor._enable_normalize else frame
        class_logits, distances, *objectness = head(self.detector.extract_feat(frame))
        map_sizes = [[int(size) for size in level.shape[2:]] for level in class_logits]
        priors = torch.cat(head.prior_generator.grid_priors(map_sizes, device="cpu", with_stride=True))
        person_logits = [level[:, self.person_index : self.person_index + 1] for level in class_logits]
        scores = flatten_feature_maps(person_logits).sigmoid()
        if objectness:
            scores = scores * flatten_feature_maps(objectness[0]).sigmoid()
            return head._bbox_decode(priors, flatten_feature_maps(distances)), scores[..., 0]
        return distance2bbox(priors[None, :, :2], flatten_feature_maps(distances)), scores[..., 0]


def _get_test_input_size(config: Config) -> tuple[int, int]:
    pipeline = get_test_dataset_config(config).get("pipeline", ())
    for transform in pipeline:
        if transform["type"] == "Resize":
            return transform["scale"][0], transform["scale"][1]
    raise MMEdgeError(f"{config.filename} has no Resize in its test pipeline; set person_detector.size.")


def convert_mmdet_detector(spec: DetectorSpec, opset: int) -> DetectorGraph:
    config = read_config(Path(str(spec.config)))
    head_type = config.get("model", {}).get("bbox_head", {}).get("type", "")
    if MODELS.get(head_type) not in _SUPPORTED_HEADS:
        raise MMEdgeError(
            f"{spec.config} must be a YOLOX or RTMDet config, got model.bbox_head.type={head_type!r}. "
            "Pass other detectors as ONNX files."
        )
    with DefaultScope.overwrite_default_scope("mmdet"):
        detector = revert_sync_batchnorm(MODELS.build(config.model))
    checkpoint = CheckpointLoader.load_checkpoint(spec.weights, map_location="cpu")
    weights = {
        key: value for key, value in extract_state_dict(checkpoint).items() if not key.startswith(_IGNORED_KEY_PREFIXES)
    }
    expected_weights = detector.state_dict()
    check_weights_match(expected_weights, weights, spec.weights, spec.config)
    detector.load_state_dict(expected_weights | weights)

    size = spec.size or _get_test_input_size(config)
    check_input_size(*size)
    class_names = get_checkpoint_classes(checkpoint) or ()
    person_index = spec.find_person_class_index(detector.bbox_head.num_classes, class_names)
    candidates = _PersonCandidates(detector, person_index).eval()
    graph = trace_to_onnx(candidates, [torch.zeros(1, 3, *size[::-1])], [FRAME_INPUT], DETECTOR_OUTPUTS, opset)

    def run_reference(frame: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        boxes, scores = candidates(torch.from_numpy(frame))
        return boxes.numpy(force=True), scores.numpy(force=True)

    return DetectorGraph(graph, size, run_reference)
