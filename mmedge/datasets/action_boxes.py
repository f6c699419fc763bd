"""The dataset of key frames with a box and action labels for each person."""

from collections.abc import Sequence
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
from mmaction.registry import DATASETS

from mmedge.data.annotations.schema import UNKNOWN_LABEL, KeyFrame, Labels, SplitRequest
from mmedge.data.layouts import ava, boxes_csv, gt_pickle, yowo
from mmedge.data.layouts.proposals import Proposals
from mmedge.datasets.base import OrderedDataset
from mmedge.datasets.frame_pool import FramePool
from mmedge.datasets.sampling import CachedSampleSelector, compute_balanced_weights, select_stratified_frames
from mmedge.datasets.transforms.loading import LoadClip
from mmedge.utils.errors import MMEdgeError

_LAYOUTS = {"mmedge": boxes_csv, "ava": ava, "gt_pickle": gt_pickle, "yowo": yowo}


@DATASETS.register_module()
class ActionBoxDataset(OrderedDataset):
    """Read `split` from `data_root`, in the first of `layouts` that is present there. See docs/datasets.md.

    `fold` selects one of several official splits. `frames_fps` is the frame rate of image directories. `idle_frames`
    keeps the frames without any person. `metainfo["classes"]`, if set, fixes the class names and their order.
    `proposal_file`, relative to `data_root`, has AVA's detected boxes: a per-person head trains on them in addition to
    the ground truth, and is tested on them. With `unknown_actions`, a box without an action trains detection only.

    For training, `balanced` reweights the actions and the idle frames, and `frame_pool` holds the arguments of
    `FramePool`. For validation, `most_seconds` limits the duration of video that is evaluated.
    """

    def __init__(
        self,
        *,
        data_root: str,
        split: str,
        layouts: Sequence[str] = tuple(_LAYOUTS),
        fold: int = 1,
        frames_fps: float = 30,
        idle_frames: bool = True,
        proposal_file: str | None = None,
        unknown_actions: bool = False,
        balanced: bool = False,
        frame_pool: dict[str, Any] | None = None,
        most_seconds: float | None = None,
        **kwargs: Any,
    ) -> None:
        if unknown_layouts := set(layouts) - set(_LAYOUTS):
            raise MMEdgeError(f"layouts must be among {', '.join(_LAYOUTS)}, got {unknown_layouts.pop()!r}.")
        if kwargs.get("test_mode") and (balanced or frame_pool):
            raise MMEdgeError(
                "balanced and frame_pool resample the frames, so only training accepts them, got test_mode=True."
            )
        self._layout_names = list(layouts)  # modules cannot be pickled for a worker process
        self._keeps_idle_frames = idle_frames
        self._proposal_file = proposal_file
        self._has_unknown_actions = unknown_actions
        self._is_balanced = balanced
        self._max_seconds = most_seconds
        self._frame_pool = FramePool(**frame_pool) if frame_pool else None
        self._cached_sample_selector = CachedSampleSelector(self._is_clip_cached)
        classes = (kwargs.get("metainfo") or {}).get("classes")
        self._split_request = SplitRequest(split, fold, list(classes) if classes else None, frames_fps)
        super().__init__(data_root=data_root, data_prefix={}, **kwargs)

    @property
    def loader(self) -> LoadClip:
        """The pipeline's first transform, which `frame_pool` and `MosaicClip` require to be a `LoadClip`."""
        transform = next(iter(self.pipeline.transforms), None)
        if not isinstance(transform, LoadClip):
            raise MMEdgeError(
                f"frame_pool and MosaicClip need a pipeline that starts with LoadClip, got {type(transform).__name__}."
            )
        return transform

    def _read_labels(self) -> Labels:
        root, request = Path(self.data_root), self._split_request
        layouts = {name: _LAYOUTS[name] for name in self._layout_names}
        for name, layout in layouts.items():
            if layout.is_layout_present(root, request):
                self.layout_name = name
                return layout.read_labels(root, request)
        expected_files = "; or ".join(layout.EXPECTED_FILES.format(split=request.split) for layout in layouts.values())
        synthetic_layout = "ava" if self._layout_names == ["ava"] else "mmedge"
        raise MMEdgeError(
            f"No {request.split} data in {root.absolute()}. Expected: {expected_files}. "
            f"To generate synthetic data: mmedge data synth --layout {synthetic_layout} --out {root}"
        )

    def load_data_list(self) -> list[dict[str, Any]]:
        labels = self._read_labels()
        self._metainfo.update(classes=labels.classes, scored_classes=labels.scored_classes)
        frames = [frame for frame in labels.frames if frame.people or self._keeps_idle_frames]
        if not frames:
            raise MMEdgeError(f"The {self._split_request.split} split of {self.data_root} has no labelled frames.")
        if self._max_seconds:
            frames = select_stratified_frames(frames, self._max_seconds)
        self._cumulative_weights = np.cumsum(compute_balanced_weights(frames)) if self._is_balanced else None
        self.video_paths = {frame.video: frame.frame_source.path for frame in frames}
        proposals = None
        if self._proposal_file:
            if not labels.boxes_are_fractions:
                raise MMEdgeError(f"proposal_file requires the layout 'ava', got {self.layout_name!r}.")
            proposals = Proposals(Path(self.data_root, self._proposal_file), frames)
        return [
            self._build_data_info(frame, proposals) | dict(boxes_are_fractions=labels.boxes_are_fractions)
            for frame in frames
        ]

    def _build_data_info(self, frame: KeyFrame, proposals: Proposals | None) -> dict[str, Any]:
        """Return the stored form of a sample. Its boxes and actions are lists, which are smaller than tiny arrays."""
        people = frame.people + (proposals.match_ground_truth(frame) if proposals and not self.test_mode else [])
        return dict(
            video_id=frame.video,
            frame_source=frame.frame_source,
            frame=frame.number,
            time=frame.time,
            boxes=[person.box for person in people],
            actions=[sorted(person.actions) for person in people],
            person_ids=[person.id for person in people],
            **(dict(person_boxes=proposals.get_boxes(frame)) if proposals and self.test_mode else {}),
        )

    def _add_label_arrays(self, info: dict[str, Any]) -> dict[str, Any]:
        info["gt_bboxes"] = np.array(info.pop("boxes"), np.float32).reshape(-1, 4)
        info["gt_labels"] = np.zeros((len(info["gt_bboxes"]), len(self._metainfo["classes"])), np.float32)
        for labels, actions in zip(info["gt_labels"], info.pop("actions"), strict=True):
            labels[actions] = 1
            if self._has_unknown_actions and not actions and not self.test_mode:
                labels[:] = UNKNOWN_LABEL
        return info

    def _get_neighbor_labels(self, index: int, start_time: float, end_time: float) -> list[dict[str, Any]]:
        def is_in_range(info: dict[str, Any]) -> bool:
            return start_time <= info["time"] <= end_time

        return [
            self._add_label_arrays(info)
            for direction in (-1, 1)
            for info in takewhile(is_in_range, self.iterate_neighbors(index, direction))
        ]

    def _is_clip_cached(self, index: int) -> bool:
        if self._frame_pool is None:
            return False
        info = self.get_raw_data_info(index)
        return self._frame_pool.is_cached(info["frame_source"], *self.loader.get_time_range(info["time"]))

    def _resample_index(self, index: int) -> int:
        """Return the index to load instead of `index`, after class balancing and the decode budget."""
        if self._cumulative_weights is not None:
            random_weight = np.random.uniform(0, self._cumulative_weights[-1])
            index = int(np.searchsorted(self._cumulative_weights, random_weight)) % len(self)
        if self._frame_pool is None:
            return index
        return self._cached_sample_selector.select_index(index, len(self), self._frame_pool.refill_decode_budget())

    def prepare_data(self, idx: int) -> Any:
        return super().prepare_data(self._resample_index(idx))

    def _load_random_clip(self) -> dict[str, Any]:
        return self.loader(self.get_data_info(self._resample_index(np.random.randint(len(self)))))

    def get_data_info(self, idx: int) -> dict[str, Any]:
        """Add `gt_bboxes` (N, 4), `gt_labels` (N, classes) and two callbacks for transforms.

        `get_neighbor_labels(start_time, end_time)` returns the video's other key frames in that time range, and
        `load_random_clip()` returns a random sample with its images loaded.
        """
        info = self._add_label_arrays(super().get_data_info(idx))
        if self._frame_pool:
            info["frame_source"] = self._frame_pool.wrap_source(info["frame_source"])
        return dict(
            info, get_neighbor_labels=partial(self._get_neighbor_labels, idx), load_random_clip=self._load_random_clip
        )
