"""Converts the Kinetics TSM checkpoints of MMAction2 and of TSM's authors to weights for a timm network."""

from collections.abc import Mapping

import timm
import torch
from torch import Tensor

from mmedge.utils.errors import MMEdgeError

BACKBONE_PREFIX = "backbone.net."
SUPPORTED_NETWORKS = ("mobilenetv2_100", "resnet50", "resnet101")
_CLASSIFIER_PREFIXES = ("cls_head.fc_cls.", "new_fc.", "base_model.fc.", "base_model.classifier.")


def is_tsm_state_dict(weights: Mapping[str, Tensor]) -> bool:
    """Return whether `weights` come from either project. Both store a shifted layer in a submodule named `net`."""
    return any(".net." in key for key in weights) and not any(key.startswith(BACKBONE_PREFIX) for key in weights)


def _get_weight_layout(weights: Mapping[str, Tensor]) -> dict[str, tuple[str, torch.Size]]:
    """Return the parameter name and shape for each key of `weights`, except `num_batches_tracked`."""
    layout = {key: (key.rpartition(".")[2], value.shape) for key, value in weights.items()}
    return {key: (name, shape) for key, (name, shape) in layout.items() if name != "num_batches_tracked"}


def rename_tsm_weights(weights: Mapping[str, Tensor], source: str) -> tuple[dict[str, Tensor], str]:
    """Return `weights` under the keys of a StreamRecognizer, and the name of the matching timm network.

    MMAction2, TSM and timm all store layers in execution order, so only the keys differ. The channels need no
    reordering, because TemporalShiftHook puts the previous frame in the same fold as TSM does.
    """
    classifier = {key: value for key, value in weights.items() if key.startswith(_CLASSIFIER_PREFIXES)}
    source_layout = _get_weight_layout({key: value for key, value in weights.items() if key not in classifier})
    for network in SUPPORTED_NETWORKS:
        with torch.device("meta"):
            timm_layout = _get_weight_layout(timm.create_model(network, num_classes=0).state_dict())
        if list(timm_layout.values()) == list(source_layout.values()):
            key_pairs = zip(timm_layout, source_layout, strict=True)
            renamed = {BACKBONE_PREFIX + timm_key: weights[source_key] for timm_key, source_key in key_pairs}
            renamed |= {f"head.classifier.{key.rpartition('.')[2]}": value for key, value in classifier.items()}
            return renamed, network
    raise MMEdgeError(f"{source} is a TSM checkpoint, but its backbone is not one of {', '.join(SUPPORTED_NETWORKS)}.")
