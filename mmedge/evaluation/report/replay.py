"""Runs a bundle on labelled videos as `mmedge run` does, and collects its results at the key frames."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import dropwhile, groupby, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mmedge.core.results import FrameResult
from mmedge.core.scheduler import TIMESTAMP_TOLERANCE_SECONDS
from mmedge.data.annotations.schema import KeyFrame
from mmedge.evaluation.scoring.frame_map import ScoredFrame
from mmedge.runtime import Actions, Detections, Model
from mmedge.runtime.config.site import Site, Source
from mmedge.runtime.events.schema import Event
from mmedge.runtime.pipeline.analyzer import FrameAnalysis
from mmedge.runtime.pipeline.file_runner import FileRunner
from mmedge.utils.errors import MMEdgeError
from mmedge.utils.name_matching import build_name_index, normalize_name
from mmedge.video.reader import VideoFile

_WARMUP_SECONDS = 5.0  # processed before a segment's first key frame, where unlabelled video is skipped


class KeyFrameResult(NamedTuple):
    key_frame: KeyFrame
    scored_frame: ScoredFrame  # its columns are the bundle's classes, followed by those that only the dataset has


class VideoSegment(NamedTuple):
    """The output of one uninterrupted run over part of a video."""

    results: list[KeyFrameResult]
    frame_results: list[FrameResult]  # one for each item of `results`
    events: list[Event]


def map_class_columns(bundle_classes: list[str], dataset_classes: list[str]) -> tuple[list[str], list[int]]:
    """Return `bundle_classes` followed by the other `dataset_classes`, and each dataset class's index in that list."""
    bundle_indices = build_name_index(bundle_classes)
    unknown_classes = [name for name in dataset_classes if normalize_name(name) not in bundle_indices]
    if len(unknown_classes) == len(dataset_classes):
        raise MMEdgeError(
            f"The bundle has none of the dataset's actions ({', '.join(dataset_classes[:5])}). "
            f"Its actions are {', '.join(bundle_classes[:5])}{' and more' if bundle_classes[5:] else ''}. "
            "Train on the dataset first."
        )
    classes = bundle_classes + unknown_classes
    indices = build_name_index(classes)
    return classes, [indices[normalize_name(name)] for name in dataset_classes]


def _split_into_segments(key_frames: Sequence[KeyFrame]) -> Iterator[Sequence[KeyFrame]]:
    """Split `key_frames` at each gap longer than twice `_WARMUP_SECONDS`."""
    gaps = np.diff([key_frame.time for key_frame in key_frames])
    boundaries = [0, *(np.flatnonzero(gaps > 2 * _WARMUP_SECONDS) + 1), len(key_frames)]
    return (key_frames[start:end] for start, end in pairwise(boundaries))


def _analyze_key_frames(
    runner: FileRunner, video: VideoFile, key_frames: Sequence[KeyFrame], events: list[Event]
) -> Iterator[FrameAnalysis]:
    """Yield the latest analysis at the time of each of `key_frames`, and append the segment's events to `events`."""
    start_time = key_frames[0].time - _WARMUP_SECONDS
    pending_times = deque(key_frame.time + TIMESTAMP_TOLERANCE_SECONDS for key_frame in key_frames)
    end_time = pending_times[-1]
    latest_analysis = None
    frames = dropwhile(lambda frame: frame.time < start_time, video.read_frames_from(start_time))
    with closing(runner):
        for frame, analysis in runner.process_frames(frames):
            if latest_analysis is not None:
                while pending_times and frame.time > pending_times[0]:
                    yield latest_analysis
                    pending_times.popleft()
                if frame.time > end_time:
                    break
            if analysis is not None:
                latest_analysis = analysis
                events += analysis.events
    if latest_analysis is None:
        raise MMEdgeError(f"{video.path} cannot be decoded at {key_frames[0].time:.1f} seconds.")
    events += runner.analyzer.event_detector.close("stopped")
    yield from [latest_analysis] * len(pending_times)


def build_scored_frame(
    video: str,
    frame_index: int,
    result: Detections | Actions,
    true_boxes: ArrayLike,
    true_classes: Sequence[Sequence[int]],
    true_ids: ArrayLike,
    class_count: int,
) -> ScoredFrame:
    """Combine a frame's `result` with its ground truth, padding the scores with zeros to `class_count` columns.

    `true_boxes`, `true_classes` and `true_ids` have one item per labelled person. `true_classes` holds column indices.
    """
    labels = np.zeros((len(true_classes), class_count), bool)
    for row, class_indices in zip(labels, true_classes, strict=True):
        row[list(class_indices)] = True
    boxes = result.boxes if isinstance(result, Detections) else np.zeros((1, 4))
    scores = np.atleast_2d(result.scores)
    scores = np.pad(scores, ((0, 0), (0, class_count - scores.shape[1])))
    true_boxes = np.array(true_boxes, np.float32).reshape(-1, 4)
    frame = ScoredFrame(video, frame_index, boxes, scores, true_boxes, labels, np.array(true_ids, int))
    return frame.to_whole_frame() if isinstance(result, Actions) else frame


def _score_key_frame(
    key_frame: KeyFrame, result: Detections | Actions, columns: list[int], class_count: int
) -> ScoredFrame:
    boxes = [person.box for person in key_frame.people]
    classes = [[columns[action] for action in person.actions] for person in key_frame.people]
    person_ids = [person.id for person in key_frame.people]
    return build_scored_frame(key_frame.video, key_frame.number, result, boxes, classes, person_ids, class_count)


def replay_videos(
    model: Model,
    site: Site,
    key_frames: Sequence[KeyFrame],
    columns: list[int],
    class_count: int,
    report_progress: Callable[[], object],
) -> Iterator[VideoSegment]:
    """Run `model` on the videos of `key_frames`, and yield each segment's output.

    `columns` comes from `map_class_columns`. `report_progress` is called once per key frame.
    """
    for path, video_key_frames in groupby(key_frames, lambda key_frame: key_frame.frame_source.path):
        with VideoFile(path) as video:
            for segment_key_frames in _split_into_segments(list(video_key_frames)):
                segment = VideoSegment([], [], [])
                runner = FileRunner(model, site, Source(str(path), site.rate))
                analyses = _analyze_key_frames(runner, video, segment_key_frames, segment.events)
                for key_frame, analysis in zip(segment_key_frames, analyses, strict=True):
                    scored_frame = _score_key_frame(key_frame, analysis.smoothed_result, columns, class_count)
                    segment.results.append(KeyFrameResult(key_frame, scored_frame))
                    segment.frame_results.append(analysis.frame_result)
                    report_progress()
                yield segment
