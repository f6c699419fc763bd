"""Measures the accuracy loss of each lower precision and records it in the manifest."""

import logging
from collections.abc import Sequence
from pathlib import Path

from mmengine import Config

from mmedge.core.types import Precision
from mmedge.deploy.precisions.scoring import score_precisions
from mmedge.deploy.precisions.segments import VideoSegmentLoader
from mmedge.deploy.step_graph import StepGraph
from mmedge.formats.manifest import Manifest, PrecisionMetadata
from mmedge.formats.reference_run import ReferenceRun
from mmedge.runtime import Model
from mmedge.runtime.backends.candidates import list_backend_configs
from mmedge.runtime.inference.autotune import MAX_ACCURACY_LOSS, is_auto_selectable
from mmedge.runtime.inference.verification import verify_executor
from mmedge.utils.errors import MMEdgeError

_log = logging.getLogger("mmedge")


def _load_and_verify_model(bundle: Path, precision: Precision) -> Model | None:
    """Return `bundle` loaded in `precision`, or None if no back end supports it. Failed verification only warns."""
    try:
        backend_config = list_backend_configs(Manifest.read(bundle), precision=precision)[0]
    except MMEdgeError:
        _log.info("%s is unavailable on this machine, so it will be verified on the device only.", precision)
        return None
    model = Model.load(bundle, *backend_config, log_backend=False)
    try:
        verify_executor(model.executor, ReferenceRun.read(bundle))
    except MMEdgeError as error:
        _log.warning("%s `auto` skips a precision that fails verification.", error)
    return model


def _measure_accuracy_loss(
    bundle: Path, models: dict[Precision, Model], segments: VideoSegmentLoader
) -> dict[Precision, float]:
    """Return how many points of frame-mAP each of `models` loses relative to fp32."""
    fp32_model = Model.load(bundle, next(iter(models.values())).backend, "fp32", log_backend=False)
    _log.info("Measuring the accuracy loss of %s.", ", ".join(models))
    scores, frame_count = score_precisions({"fp32": fp32_model, **models}, segments)
    summary = ", ".join(f"{score:.1f} in {precision}" for precision, score in scores.items())
    _log.info("On %d labelled frames, frame-mAP is %s.", frame_count, summary)
    return {precision: round(scores["fp32"] - scores[precision], 2) for precision in models}


def record_accuracy_loss(bundle: Path, precisions: Sequence[Precision], graph: StepGraph, model_cfg: Config) -> None:
    """Write the accuracy loss of each of `precisions` to the manifest of `bundle`.

    The loss is measured on the validation data of `model_cfg`, or on its test data if it has no validation loader.
    It is recorded as unknown if that data is unavailable.
    """
    models = {precision: model for precision in precisions if (model := _load_and_verify_model(bundle, precision))}
    loader_config = model_cfg.get("val_dataloader") or model_cfg.test_dataloader
    losses: dict[Precision, float] = {}
    if models:
        try:
            segments = VideoSegmentLoader(loader_config, graph.clip_format, graph.context_frame_count)
            losses = _measure_accuracy_loss(bundle, models, segments)
        except MMEdgeError as error:
            _log.info("The accuracy loss of %s was not measured. %s", ", ".join(models), error)
    metadata = {precision: PrecisionMetadata(losses.get(precision)) for precision in precisions}
    manifest = Manifest.read(bundle).write(bundle, precisions=metadata)
    for precision in precisions:
        if not is_auto_selectable(manifest, precision):
            reason = f"exceeds {MAX_ACCURACY_LOSS:g} point" if precision in losses else "is unknown"
            _log.warning(
                "`auto` will not select %s, because its accuracy loss %s. Request it with --precision.",
                precision,
                reason,
            )
