"""`mmedge eval`: scores a bundle on labelled videos, and writes an HTML report."""

import logging
import re
from pathlib import Path

from mmedge.cli.progress import create_progress_bar
from mmedge.data.annotations.schema import Labels
from mmedge.data.layouts import boxes_csv
from mmedge.data.validation.checks import NO_IDLE_FRAMES_WARNING
from mmedge.data.validation.dataset_directory import DatasetDirectory
from mmedge.evaluation.report.rendering import render_report
from mmedge.evaluation.report.replay import map_class_columns, replay_videos
from mmedge.evaluation.report.summary import EvaluationReport
from mmedge.formats.manifest import MANIFEST_FILE, Manifest
from mmedge.runtime import Model, Site
from mmedge.runtime.pipeline.file_runner import get_file_worker_count
from mmedge.utils.errors import MMEdgeError
from mmedge.utils.file_names import escape_undecodable_bytes
from mmedge.utils.files import check_replaceable, write_atomically
from mmedge.utils.resources import BUNDLED_MODEL

_logger = logging.getLogger("mmedge")
_MAX_LEAK_WARNINGS = 3
_REPORT_TITLE_PATTERN = re.compile(rb"<title>Frame-mAP [^<]* mmedge eval</title>")
_MAX_TITLE_OFFSET = 2048  # bytes


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(_REPORT_TITLE_PATTERN.search(file.read(_MAX_TITLE_OFFSET)))


def _load_labels(dataset: DatasetDirectory, split: str) -> Labels:
    labels = boxes_csv.read_split_labels(dataset.root, split)
    if errors := dataset.inspect(split).errors:
        raise MMEdgeError(f"{dataset.root}: {errors[0]}")
    if not any(person.actions for frame in labels.frames for person in frame.people):
        raise MMEdgeError(f"Cannot compute frame-mAP: the {split} split of {dataset.root} has no labelled action.")
    return labels


def _collect_warnings(
    dataset: DatasetDirectory, split: str, labels: Labels, model: Model, classes: list[str]
) -> list[str]:
    warnings = dataset.find_leaks(split)[:_MAX_LEAK_WARNINGS]
    if split == "train":
        warnings.append("This is the training split. Scores on other videos will be lower.")
    if unknown_classes := classes[len(model.classes) :]:
        warnings.append(f"The bundle has no class for {', '.join(unknown_classes)}. Where labelled, each has AP 0.")
    has_action = (any(person.actions for person in frame.people) for frame in labels.frames)
    if model.manifest.task != "whole_frame" and all(has_action):
        warnings.append(NO_IDLE_FRAMES_WARNING)
    return warnings


def _save_thresholds(report: EvaluationReport, manifest: Manifest, bundle: Path) -> None:
    thresholds = {
        action.name: action.suggested_point.threshold for action in report.action_scores if action.suggested_point
    }
    manifest.write(bundle, action_thresholds=manifest.action_thresholds | thresholds)
    _logger.info("Saved %d thresholds in %s", len(thresholds), bundle / MANIFEST_FILE)


def main(
    *,
    bundle: Path,
    root: Path,
    split: str | None,
    out: Path | None,
    site_file: Path | None,
    save_thresholds: bool,
    backend: str,
    precision: str,
    overwrite: bool,
) -> None:
    out = out or root / "eval.html"
    if out.suffix.lower() not in (".html", ".htm"):
        raise MMEdgeError(f"--out must end in .html or .htm, got {out}.")
    check_replaceable(out, _is_report, overwrite)
    if save_thresholds and bundle.resolve() == BUNDLED_MODEL.resolve():
        raise MMEdgeError(f"{bundle} is part of the package. Copy it, and use --save-thresholds on the copy.")
    dataset = DatasetDirectory.read(root, splits=("train", split) if split else ("train", "val", "test"))
    split = split or ("test" if "test" in dataset.split_lists and "val" not in dataset.split_lists else "val")
    if split not in dataset.split_lists:
        raise MMEdgeError(f"{root} has no {split}.txt. Use --split to select another split.")
    site = Site.read(site_file) if site_file else Site()
    labels = _load_labels(dataset, split)
    model = Model.load(bundle, backend, precision, workers=get_file_worker_count(bundle))
    classes, columns = map_class_columns(model.classes, labels.classes)
    warnings = _collect_warnings(dataset, split, labels, model, classes)
    metadata = dict(  # names instead of paths, because users share the report
        bundle=bundle.resolve().name,
        dataset=root.resolve().name,
        split=split,
        backend=str(model.executor.backend_config),
    )
    with write_atomically(out) as temporary_path, temporary_path.open("w", encoding="utf-8") as file:
        with create_progress_bar(len(labels.frames)) as progress:
            segments = list(replay_videos(model, site, labels.frames, columns, len(classes), progress.update))
        report = EvaluationReport.from_segments(segments, classes, model.manifest, site)
        file.write(escape_undecodable_bytes(render_report(report, metadata, warnings)))
    for warning in warnings:
        _logger.warning("Note: %s", warning)
    print(f"{report.format_summary()}\nWrote {out}")
    if save_thresholds:
        _save_thresholds(report, model.manifest, bundle)
