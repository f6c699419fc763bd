"""Sends validation predictions to MMEngine's visualizer."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from mmaction.registry import HOOKS
from mmaction.structures import ActionDataSample
from mmengine.dist import master_only
from mmengine.hooks import Hook
from mmengine.runner import Runner
from PIL import Image

from mmedge.core.types import DEFAULT_THRESHOLD
from mmedge.data.validation.contact_sheet import (
    FULL_IMAGE_BOX,
    AnnotatedBox,
    annotate_ground_truth,
    annotate_predictions,
    render_contact_sheet,
    render_tile,
)


@HOOKS.register_module()
class DrawPredictionsHook(Hook):
    """Add the image `val_predictions` after each validation.

    It has `count` evenly spaced key frames, with their ground truth and the predictions that reach `threshold`.
    """

    def __init__(self, *, count: int = 12, threshold: float = DEFAULT_THRESHOLD) -> None:
        self.tile_count, self.threshold = count, threshold

    @master_only
    def before_val_epoch(self, runner: Runner) -> None:
        self._sample_indices = list(runner.val_dataloader.sampler)
        self._position = 0  # in `_sample_indices`
        positions = (np.arange(self.tile_count) + 0.5) * len(self._sample_indices) / max(self.tile_count, 1)
        self._selected_positions = set(positions.astype(int).tolist())
        self._tiles: list[Image.Image] = []

    @master_only
    def after_val_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Sequence[ActionDataSample] | None = None
    ) -> None:
        dataset = runner.val_dataloader.dataset
        for sample in outputs or ():
            if self._position in self._selected_positions:
                source = dataset.get_data_info(self._sample_indices[self._position])["frame_source"]
                annotations = self._build_annotations(sample, dataset.metainfo["classes"])
                caption = f"{sample.video_id}, frame {sample.frame}"
                self._tiles.append(render_tile(source, sample.time, *annotations, caption=caption))
            self._position += 1

    def _build_annotations(
        self, sample: ActionDataSample, classes: list[str]
    ) -> tuple[list[AnnotatedBox], list[AnnotatedBox]]:
        """Return the ground truth and the predictions of `sample`."""
        ground_truth: list[AnnotatedBox]
        if "gt_label" in sample:
            boxes, scores = np.array([FULL_IMAGE_BOX]), sample.pred_score[None].numpy(force=True)
            ground_truth = [(FULL_IMAGE_BOX, [classes[int(sample.gt_label)]])]
        else:
            boxes, scores = (sample.pred_instances[key].numpy(force=True) for key in ("bboxes", "scores"))
            ground_truth = annotate_ground_truth(sample.truth["boxes"], sample.truth["labels"], classes)
        return ground_truth, annotate_predictions(boxes, scores, classes, self.threshold)

    @master_only
    def after_val_epoch(self, runner: Runner, metrics: dict[str, float] | None = None) -> None:
        if self._tiles:
            contact_sheet = np.asarray(render_contact_sheet(self._tiles))
            runner.visualizer.add_image("val_predictions", contact_sheet, step=runner.iter)
