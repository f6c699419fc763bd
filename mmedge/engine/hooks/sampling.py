"""Derives the first transform of each data pipeline from `model.sampling`."""

from mmaction.registry import HOOKS, TRANSFORMS
from mmengine.hooks import Hook
from mmengine.runner import Runner

from mmedge.datasets.transforms.loading import LoadClip, LoadStream
from mmedge.datasets.wrappers import unwrap_datasets
from mmedge.engine.runner_state import get_built_loops, rebuild_train_dataloader, unwrap_model


@HOOKS.register_module()
class SamplingHook(Hook):
    """Prepend the model's loading transform to each pipeline that has none.

    The transform depends on the built model, so configs do not list it and `model.sampling` overrides apply to it.
    """

    priority = "HIGHEST"

    def before_run(self, runner: Runner) -> None:
        for loop in get_built_loops(runner):
            is_train_loop = loop is runner._train_loop
            transform_config = unwrap_model(runner).get_loading_transform_config(training=is_train_loop)
            if transform_config is None:
                continue
            pipelines = [dataset.pipeline.transforms for dataset in unwrap_datasets(loop.dataloader.dataset)]
            incomplete_pipelines = [
                transforms
                for transforms in pipelines
                if not any(isinstance(transform, LoadClip | LoadStream) for transform in transforms)
            ]
            for transforms in incomplete_pipelines:
                transforms.insert(0, TRANSFORMS.build(transform_config))
            if incomplete_pipelines and is_train_loop and loop.dataloader.num_workers:
                rebuild_train_dataloader(runner)
