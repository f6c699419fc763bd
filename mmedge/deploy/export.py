"""Exports a config and a checkpoint as a verified bundle."""

import logging
import shutil
from dataclasses import replace
from pathlib import Path

from mmengine import Config

from mmedge.compat.log_filter import suppress_non_error_logs
from mmedge.core.types import PRECISIONS
from mmedge.deploy.backends import convert_bundle, get_verification_backend
from mmedge.deploy.bundle_files import (
    check_overwrite_conflicts,
    check_staged_conflicts,
    list_bundle_files,
    replace_bundle,
)
from mmedge.deploy.constant_folding import fold_constants
from mmedge.deploy.detectors.export import export_detector
from mmedge.deploy.precisions.accuracy_loss import record_accuracy_loss
from mmedge.deploy.precisions.export import add_precision_graphs, load_calibration_videos
from mmedge.deploy.step_graph import StepGraph, build_step_graph
from mmedge.deploy.thresholds import preserve_thresholds
from mmedge.deploy.tracing import trace_to_onnx
from mmedge.formats.manifest import GRAPH_FILE, MANIFEST_FILE, REFERENCE_RUN_FILE, compute_checksum
from mmedge.runtime import Model
from mmedge.runtime.backends import check_backend_name, check_precision_name, get_unavailable_reason
from mmedge.runtime.inference.verification import verify_executor
from mmedge.utils.errors import MMEdgeError
from mmedge.utils.files import create_staging_directory

_log = logging.getLogger("mmedge")


def _write_fp32_bundle(graph: StepGraph, opset: int, model_cfg: Config, directory: Path) -> None:
    """Write the fp32 graph, the reference run, the manifest and the optional person detector to `directory`."""
    reference_run = graph.record_reference_run(graph.clip_format.generate_frames(graph.verification_frame_count))
    detector_manifest = None
    if detector_config := model_cfg.get("person_detector"):
        if (task := graph.get_task_fields()["task"]) != "per_person":
            raise MMEdgeError(f"person_detector requires a model with a per-person head, got the task {task!r}.")
        detector_manifest, outputs = export_detector(detector_config, opset, reference_run.frames[0], directory)
        reference_run = replace(reference_run, detector_outputs=outputs)
    reference_run.write(directory)
    inputs = graph.create_inputs(graph.clip_format.extract_clip(reference_run.frames, 0))
    onnx_graph = fold_constants(trace_to_onnx(graph, inputs, graph.input_names, graph.output_names, opset))
    (directory / GRAPH_FILE).write_bytes(onnx_graph)
    graph.build_manifest(compute_checksum(onnx_graph)).write(directory, detector=detector_manifest)


def export_bundle(
    deploy_cfg: Config,
    model_cfg: Config,
    checkpoint: str | None,
    bundle: Path,
    video: Path | None = None,
    *,
    overwrite: bool = False,
    graph_filename: str = GRAPH_FILE,
) -> None:
    """Export the model to the directory `bundle`.

    Nothing is written unless the outputs match PyTorch's on generated frames and on the first frames of `video`.
    Files that no export wrote are replaced only with `overwrite`. Another `graph_filename` gets a copy of the graph.
    """
    if deploy_cfg.get("codebase_config", {}).get("type") != "mmedge" or "model" not in model_cfg:
        raise MMEdgeError(
            "Expected an mmedge deploy config followed by a model config, "
            f"got {deploy_cfg.filename} and {model_cfg.filename}."
        )
    backend = check_backend_name(deploy_cfg.backend_config.type)
    requested_precisions = set(map(check_precision_name, deploy_cfg.backend_config.get("precisions", ())))
    lower_precisions = [precision for precision in PRECISIONS[1:] if precision in requested_precisions]
    verification_backend = get_verification_backend(backend)
    if reason := get_unavailable_reason(verification_backend):
        raise MMEdgeError(reason)
    if not overwrite:
        check_overwrite_conflicts(bundle, [GRAPH_FILE, REFERENCE_RUN_FILE, MANIFEST_FILE])

    with create_staging_directory(bundle) as staging_directory, suppress_non_error_logs():
        graph = build_step_graph(model_cfg, checkpoint, deploy_cfg.onnx_config.get("input_shape"))
        video_frames = graph.clip_format.read_frames(video, graph.verification_frame_count)[0] if video else None
        calibration_videos = load_calibration_videos(graph, model_cfg, video) if "int8" in lower_precisions else ()
        _write_fp32_bundle(graph, deploy_cfg.onnx_config.opset_version, model_cfg, staging_directory)
        add_precision_graphs(staging_directory, lower_precisions, calibration_videos)
        convert_bundle(staging_directory, backend)
        if video_frames is not None:
            model = Model.load(staging_directory, verification_backend, "fp32", log_backend=False)
            difference = verify_executor(model.executor, graph.record_reference_run(video_frames))
            _log.info("On %s, the outputs are within %.1e of PyTorch.", video, difference)
        record_accuracy_loss(staging_directory, lower_precisions, graph, model_cfg)
        names = list_bundle_files(staging_directory)
        if graph_filename not in names:
            shutil.copyfile(staging_directory / GRAPH_FILE, staging_directory / graph_filename)
            names.insert(0, graph_filename)
        if not overwrite:
            check_staged_conflicts(staging_directory, bundle, names)
        preserve_thresholds(graph, staging_directory, bundle)
        replace_bundle(staging_directory, bundle, names)
    _log.info("Wrote the bundle %s", bundle)
    if graph.get_task_fields()["task"] == "per_person" and not model_cfg.get("person_detector"):
        _log.info("The bundle has no person detector, which `mmedge run` requires. Export again with --detector.")
