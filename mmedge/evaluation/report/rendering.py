"""Renders a report as one HTML file, with no scripts and no external resources."""

import base64
import io
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined

from mmedge.data.validation.contact_sheet import (
    FULL_IMAGE_BOX,
    annotate_ground_truth,
    annotate_predictions,
    render_tile,
)
from mmedge.evaluation.report.confusion import BACKGROUND_CLASS, Misprediction, select_diverse_examples
from mmedge.evaluation.report.summary import EvaluationReport

_TEMPLATE_PATH = Path(__file__).with_name("page.html")


def _build_figure(misprediction: Misprediction, report: EvaluationReport) -> dict[str, Any]:
    """Return the template variables of one example: its annotated JPEG image in base64, key frame and outcome."""
    key_frame, frame = misprediction.result
    true_boxes = [FULL_IMAGE_BOX] if report.is_whole_frame else frame.true_boxes
    predicted_boxes = [FULL_IMAGE_BOX] if report.is_whole_frame else frame.boxes
    ground_truth = annotate_ground_truth(true_boxes, frame.true_labels, report.classes)
    predictions = annotate_predictions(predicted_boxes, frame.scores, report.classes, report.thresholds)
    jpeg = io.BytesIO()
    render_tile(key_frame.frame_source, key_frame.time, ground_truth, predictions).save(jpeg, "JPEG", quality=85)
    return dict(jpeg=base64.b64encode(jpeg.getvalue()).decode(), key_frame=key_frame, outcome=misprediction.outcome)


def _group_by_error_type(mispredictions: list[Misprediction]) -> dict[str, list[Misprediction]]:
    """Return the non-empty groups of `mispredictions`, by their heading in the report."""
    groups: dict[str, list[Misprediction]] = {"Wrong action": [], "False alarm": [], "Missed": []}
    for misprediction in mispredictions:
        if misprediction.outcome.true_class == BACKGROUND_CLASS:
            groups["False alarm"].append(misprediction)
        elif misprediction.outcome.predicted_class == BACKGROUND_CLASS:
            groups["Missed"].append(misprediction)
        else:
            groups["Wrong action"].append(misprediction)
    return {error_type: group for error_type, group in groups.items() if group}


def render_report(report: EvaluationReport, metadata: dict[str, str], warnings: list[str]) -> str:
    """Return the HTML of `report`. `metadata` holds the names of the `bundle`, `backend`, `dataset` and `split`."""
    figures = {
        error_type: [_build_figure(example, report) for example in select_diverse_examples(mispredictions)]
        for error_type, mispredictions in _group_by_error_type(report.mispredictions).items()
    }
    rows, columns = (
        [*sorted({class_pair[axis] for class_pair in report.confusion_counts} - {BACKGROUND_CLASS}), BACKGROUND_CLASS]
        for axis in range(2)
    )
    template = Environment(autoescape=True, undefined=StrictUndefined).from_string(_TEMPLATE_PATH.read_text("utf-8"))
    return template.render(
        report=report,
        metadata=metadata,
        warnings=warnings,
        figures=figures,
        rows=rows,
        columns=columns,
        BACKGROUND_CLASS=BACKGROUND_CLASS,
    )
