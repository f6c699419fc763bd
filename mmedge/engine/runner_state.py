"""Access to the model and the loops of any MMEngine runner."""

from mmengine.model import is_model_wrapper
from mmengine.optim import BaseOptimWrapper
from mmengine.runner import BaseLoop, IterBasedTrainLoop, Runner

from mmedge.models.base import EdgeModel


def unwrap_model(runner: Runner) -> EdgeModel:
    """Return the runner's model without its distributed wrapper."""
    return runner.model.module if is_model_wrapper(runner.model) else runner.model


def get_built_loops(runner: Runner) -> list[BaseLoop]:
    """Return the loops that are in use. The runner's public properties would build the unused ones too."""
    loops = runner._train_loop, runner._val_loop, runner._test_loop
    return [loop for loop in loops if isinstance(loop, BaseLoop)]


def is_training(runner: Runner) -> bool:
    """Return whether `runner.train` has been called. It builds the loop and the optimizer before `before_run`."""
    return isinstance(runner._train_loop, BaseLoop) and isinstance(runner.optim_wrapper, BaseOptimWrapper)


def rebuild_train_dataloader(runner: Runner) -> None:
    """Apply a modified training pipeline to `IterBasedTrainLoop`, which starts its workers when it is built."""
    loop = runner.train_loop
    if isinstance(loop, IterBasedTrainLoop):
        loader_config = dict(runner._train_dataloader, dataset=loop.dataloader.dataset)
        loop.dataloader = runner.build_dataloader(loader_config, runner.seed)
        loop.dataloader_iterator = type(loop.dataloader_iterator)(loop.dataloader)
