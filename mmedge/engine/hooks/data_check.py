"""Runs the checks of `mmedge data check` before training."""

from pathlib import Path

from mmaction.registry import HOOKS
from mmengine.dist import master_only
from mmengine.hooks import Hook
from mmengine.runner import Runner

from mmedge.data.validation.checks import find_split_leaks
from mmedge.data.validation.dataset_directory import DatasetDirectory
from mmedge.datasets.action_boxes import ActionBoxDataset
from mmedge.datasets.base import OrderedDataset
from mmedge.datasets.wrappers import unwrap_datasets
from mmedge.utils.errors import MMEdgeError

_MAX_WARNINGS = 10


@HOOKS.register_module()
class DataCheckHook(Hook):
    """Raise on invalid labels in a boxes.csv and warn of suspicious ones. Check every layout for split leaks."""

    priority = "VERY_HIGH"

    @master_only
    def before_train(self, runner: Runner) -> None:
        loops = dict(train=runner.train_loop, val=runner.val_loop)
        datasets = [
            (split, dataset)
            for split, loop in loops.items()
            for dataset in (unwrap_datasets(loop.dataloader.dataset) if loop else ())
            if isinstance(dataset, OrderedDataset)
        ]
        split_lists_by_root: dict[str, dict[str, list[str]]] = {}
        for split, dataset in datasets:
            if isinstance(dataset, ActionBoxDataset) and dataset.layout_name == "mmedge":
                split_lists_by_root.setdefault(dataset.data_root, {}).setdefault(split, []).extend(dataset.video_paths)
        warnings = find_split_leaks(
            (split, video_id, path) for split, dataset in datasets for video_id, path in dataset.video_paths.items()
        )
        for root, split_lists in split_lists_by_root.items():
            findings = DatasetDirectory.read(Path(root), split_lists).inspect()
            if findings.errors:
                raise MMEdgeError(f"{root}: {findings.errors[0]} Run `mmedge data check` to list all errors.")
            runner.logger.info("Class distribution of %s:\n%s", root, findings.format_class_distribution())
            warnings += findings.warnings
        for warning in warnings[:_MAX_WARNINGS]:
            runner.logger.warning(warning)
        if len(warnings) > _MAX_WARNINGS:
            runner.logger.warning("Run `mmedge data check` to list %d more warnings.", len(warnings) - _MAX_WARNINGS)
