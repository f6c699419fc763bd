"""Adds lower-precision graphs to a bundle during export."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
from mmengine import Config

from mmedge.core.types import Precision
from mmedge.deploy.bundle_files import add_files
from mmedge.deploy.precisions.fp16 import convert_to_fp16
from mmedge.deploy.precisions.int8 import quantize_int8
from mmedge.deploy.precisions.segments import VideoSegmentLoader
from mmedge.deploy.step_graph import StepGraph
from mmedge.formats.manifest import GRAPH_FILE, Manifest, get_graph_filenames
from mmedge.formats.reference_run import ReferenceRun
from mmedge.runtime import Model
from mmedge.runtime.inference.verification import compute_outputs
from mmedge.utils.errors import MMEdgeError

_CALIBRATION_SEGMENT_COUNT = 32
_CALIBRATION_FRAME_COUNT = 512
_log = logging.getLogger("mmedge")


def load_calibration_videos(graph: StepGraph, model_cfg: Config, video: Path | None) -> Iterable[Iterable[np.ndarray]]:
    """Return segments sampled from the training data, or the start of `video` if that data is unavailable."""
    try:
        if not model_cfg.get("train_dataloader"):
            raise MMEdgeError("The config has no train_dataloader.")
        segments = VideoSegmentLoader(model_cfg.train_dataloader, graph.clip_format, graph.context_frame_count)
    except MMEdgeError as error:
        if video is None:
            raise MMEdgeError(f"int8 calibration requires the training data or --video. {error}") from error
        _log.info("The training data is unavailable, so int8 is calibrated on %s only.", video)
        return [graph.clip_format.read_frames(video, _CALIBRATION_FRAME_COUNT)[0]]
    segment_length = max(_CALIBRATION_FRAME_COUNT // _CALIBRATION_SEGMENT_COUNT, graph.context_frame_count)
    videos = ((image for sample in samples for image in sample["imgs"]) for samples in segments)
    return (islice(images, segment_length) for images in islice(videos, _CALIBRATION_SEGMENT_COUNT))


def add_precision_graphs(
    bundle: Path, precisions: Sequence[Precision], calibration_videos: Iterable[Iterable[np.ndarray]]
) -> None:
    """Add the fp16 and int8 graphs that `precisions` lists to `bundle`. bf16 runs from the fp32 graph."""
    graph = (bundle / GRAPH_FILE).read_bytes()
    if "fp16" in precisions:
        add_files(bundle, {get_graph_filenames("onnxruntime", "fp16")[0]: convert_to_fp16(graph)})
    if "int8" in precisions:
        int8_graph = quantize_int8(graph, Manifest.read(bundle), calibration_videos)
        add_files(bundle, {get_graph_filenames("onnxruntime", "int8")[0]: int8_graph})
        reference_run = ReferenceRun.read(bundle)
        int8_model = Model.load(bundle, "onnxruntime", "int8", log_backend=False)
        replace(reference_run, int8_outputs=compute_outputs(int8_model.executor, reference_run)).write(bundle)
