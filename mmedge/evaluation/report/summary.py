"""The results of `mmedge eval` for one bundle on one dataset, and their text summary."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Self

import numpy as np

from mmedge.evaluation.report.confusion import Misprediction, count_confusions
from mmedge.evaluation.report.error_attribution import ErrorAttribution, attribute_errors
from mmedge.evaluation.report.event_scores import EventScores, score_events
from mmedge.evaluation.report.replay import VideoSegment
from mmedge.evaluation.scoring.frame_map import collect_class_detections, compute_average_precision
from mmedge.evaluation.scoring.thresholds import (
    OperatingPoint,
    compute_operating_point,
    compute_precision_recall_curve,
    suggest_operating_point,
)
from mmedge.formats.manifest import Manifest
from mmedge.runtime.config.rules import resolve_class_rules, resolve_thresholds
from mmedge.runtime.config.site import Site

_DIAGNOSIS_MESSAGES = {
    None: "Little mAP is lost to boxes, classes or timing.",
    "boxes": "Most mAP is lost to boxes: people are missed, their boxes are inaccurate, or bystanders are reported. "
    "Inspect the contact sheet of `mmedge data check`; if its boxes are correct, label more scenes or train longer.",
    "classes": "Most mAP is lost to classes: people are detected, but their actions are misclassified. "
    "Label more videos of the actions that are confused, or merge those actions.",
    "timing": "Most mAP is lost to timing: actions are reported in frames that have no action label. "
    "Check where the labels start and end, and train with more idle video.",
}
_TIME_OFFSET_MESSAGE = (
    "Most mAP is lost to timing: the predictions come {:.2g} s {} the labels. "
    "Check with `mmedge data check` that the frame numbers of the labels match the video."
)


@dataclass(frozen=True)
class ActionScore:
    name: str
    ground_truth_count: int
    ap: float  # 0 to 1
    precision_recall_curve: list[tuple[float, float]]
    current_point: OperatingPoint
    suggested_point: OperatingPoint | None


@dataclass(frozen=True)
class EvaluationReport:
    classes: list[str]
    thresholds: np.ndarray  # one for each of `classes`, from the site file or the bundle
    is_whole_frame: bool
    frame_count: int
    video_count: int
    action_scores: list[ActionScore]  # only the actions that occur in the labels
    error_attribution: ErrorAttribution
    confusion_counts: Counter[tuple[int, int]]
    mispredictions: list[Misprediction]  # most severe first
    event_scores: EventScores
    event_scores_by_action: dict[str, EventScores]

    @classmethod
    def from_segments(
        cls, segments: Sequence[VideoSegment], classes: list[str], manifest: Manifest, site: Site
    ) -> Self:
        """Compute the report of `segments`. `classes` lists the bundle's classes, then those only in the dataset."""
        results = [result for segment in segments for result in segment.results]
        unknown_classes = classes[len(manifest.classes) :]
        thresholds = np.pad(resolve_thresholds(site, manifest), (0, len(unknown_classes)), constant_values=1)
        detections_by_class = collect_class_detections([result.scored_frame for result in results], range(len(classes)))
        action_scores = [
            ActionScore(
                classes[class_index],
                detections.ground_truth_count,
                compute_average_precision(*detections),
                compute_precision_recall_curve(detections),
                compute_operating_point(detections, float(thresholds[class_index])),
                suggest_operating_point(detections),
            )
            for class_index, detections in detections_by_class.items()
        ]
        confusion_counts, mispredictions = count_confusions(results, thresholds)
        event_actions = [*resolve_class_rules(site, manifest.classes), *unknown_classes]
        event_scores, event_scores_by_action = score_events(segments, classes, event_actions)
        return cls(
            classes=classes,
            thresholds=thresholds,
            is_whole_frame=manifest.task == "whole_frame",
            frame_count=len(results),
            video_count=len({result.key_frame.video for result in results}),
            action_scores=action_scores,
            error_attribution=attribute_errors(results, fmean(action.ap for action in action_scores)),
            confusion_counts=confusion_counts,
            mispredictions=mispredictions,
            event_scores=event_scores,
            event_scores_by_action=event_scores_by_action,
        )

    @property
    def diagnosis(self) -> str:
        """A description of the dominant error type, and how to reduce it."""
        if self.error_attribution.dominant_error == "timing" and (delay := self.error_attribution.delay_seconds):
            return _TIME_OFFSET_MESSAGE.format(abs(delay), "after" if delay > 0 else "before")
        return _DIAGNOSIS_MESSAGES[self.error_attribution.dominant_error]

    def format_summary(self) -> str:
        width = max(len(name) for name in ("Action", *(action.name for action in self.action_scores)))
        table_lines = [f"{'Action':{width}}     AP  Suggested threshold"]
        for action in self.action_scores:
            threshold = f"{action.suggested_point.threshold:.2f}" if action.suggested_point else "none"
            table_lines.append(f"{action.name:{width}}  {100 * action.ap:5.1f}  {threshold}")
        map_line = (
            f"frame-mAP {100 * self.error_attribution.baseline_map:.1f} "
            f"on {self.frame_count:,} frames of {self.video_count:,} videos"
        )
        scores = self.event_scores
        delay = "" if scores.time_to_alert is None else f", with a median time to alert of {scores.time_to_alert:.2f} s"
        event_line = (
            f"Event recall {100 * (scores.recall or 0):.0f}% ({len(scores.delays)} of {scores.labelled_count}){delay}. "
            f"{scores.false_alarms_per_hour:.1f} false alarms per hour "
            f"({scores.false_alarm_count} in {60 * scores.duration_hours:.1f} minutes)."
        )
        return "\n".join([*table_lines, "", map_line, self.diagnosis, event_line])
