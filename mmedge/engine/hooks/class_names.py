"""Keeps the classes of the model, the datasets and the checkpoint consistent."""

from typing import Any

from mmaction.registry import HOOKS
from mmengine.hooks import Hook
from mmengine.runner import Runner

from mmedge.engine.runner_state import get_built_loops, is_training, unwrap_model
from mmedge.formats.versions import CHECKPOINT_VERSION_METADATA
from mmedge.models.checkpoints.loading import get_checkpoint_classes
from mmedge.utils.errors import MMEdgeError


def _get_dataset_classes(runner: Runner) -> list[list[str]]:
    """Return the class names of each dataset in use."""
    return [list(loop.dataloader.dataset.metainfo["classes"]) for loop in get_built_loops(runner)]


@HOOKS.register_module()
class ClassNamesHook(Hook):
    """Reject mismatched classes, except in fine-tuning, which reinitializes the class predictors instead.

    It also records the format version in each saved checkpoint.
    """

    priority = "HIGHEST"
    _is_fine_tuning = False

    def before_run(self, runner: Runner) -> None:
        self._is_fine_tuning = is_training(runner) and not runner._resume
        classes, *other_class_lists = _get_dataset_classes(runner)
        for other_classes in other_class_lists:
            if other_classes != classes:
                raise MMEdgeError(
                    f"The training and validation sets have different classes: {classes} and {other_classes}. "
                    "Set the same metainfo.classes in both."
                )
        model_class_count = unwrap_model(runner).num_classes
        if len(classes) != model_class_count:
            raise MMEdgeError(
                f"The model has {model_class_count} classes and the dataset has {len(classes)} "
                f"({', '.join(classes)}). Set model.head.num_classes={len(classes)}."
            )

    def after_run(self, runner: Runner) -> None:
        self._is_fine_tuning = False

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        checkpoint["meta"].update(CHECKPOINT_VERSION_METADATA)

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        checkpoint_classes = get_checkpoint_classes(checkpoint)
        dataset_classes = next(iter(_get_dataset_classes(runner)), None)
        has_other_classes = None not in (checkpoint_classes, dataset_classes) and checkpoint_classes != dataset_classes
        if self._is_fine_tuning:
            model = unwrap_model(runner)
            weights, initial_weights = checkpoint.get("state_dict", checkpoint), model.state_dict()
            names = [name for name in model.get_classifier_parameter_names() if name in weights]
            if has_other_classes or any(weights[name].shape != initial_weights[name].shape for name in names):
                weights.update({name: initial_weights[name] for name in names})
                runner.logger.info("The checkpoint has different classes, so the class predictors are reinitialized.")
        elif has_other_classes:
            raise MMEdgeError(
                f"The checkpoint was trained on the classes {checkpoint_classes}, "
                f"and the dataset has {dataset_classes}."
            )
