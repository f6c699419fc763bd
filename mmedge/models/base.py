"""The base class of every mmedge model."""

from typing import Any

from mmengine.model import BaseModel

from mmedge.models.checkpoints.loading import find_weight_mismatches
from mmedge.utils.errors import MMEdgeError


class EdgeModel(BaseModel):
    """A model that raises MMEdgeError if a checkpoint does not match it.

    MMEngine's default is to log a warning and continue with random weights.
    """

    pretrained: Any  # the source of the weights that `init_weights` loads; falsy for none

    @property
    def num_classes(self) -> int:
        raise NotImplementedError

    def get_classifier_parameter_names(self) -> list[str]:
        """Return the names of the parameters that are reinitialized when fine-tuning on other classes."""
        raise NotImplementedError

    def get_loading_transform_config(self, training: bool) -> dict[str, Any] | None:
        """Return the config of the transform that loads this model's frames, or None if the pipeline specifies it."""
        return None

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        actual = {key.removeprefix(prefix): value for key, value in state_dict.items() if key.startswith(prefix)}
        expected = self.state_dict()
        if mismatches := find_weight_mismatches(expected, actual):
            for name in self.get_classifier_parameter_names():
                del expected[name]
                actual.pop(name, None)
            if not find_weight_mismatches(expected, actual):
                hint = "It was trained on a different number of classes; to fine-tune it, train with load_from."
            elif expected.keys() & actual.keys():
                hint = "Use the config that it was trained with."
            else:
                hint = "If it comes from another project, run `mmedge convert` on it first."
            raise MMEdgeError(
                f"The checkpoint does not fit this {type(self).__name__}: {'; '.join(mismatches)}. {hint}"
            )
        super()._load_from_state_dict(state_dict, prefix, *args)
