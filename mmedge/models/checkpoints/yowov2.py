"""Renames the weights in YOWOv2's released files: complete models, FreeYOLO detectors and Kinetics backbones."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from torch import Tensor

from mmedge.models.checkpoints.loading import extract_state_dict
from mmedge.utils.errors import MMEdgeError

type _RenameRule = tuple[str, str | Callable[[re.Match[str]], str]]
_BRANCH_INDICES = {"cls": 0, "reg": 1}
_NECK_LAYERS = {
    "cv1": "reduce5",
    "cv2": "lateral4",
    "head_elan_1": "top_down4",
    "cv3": "reduce4",
    "cv4": "lateral3",
    "head_elan_2": "top_down3",
    "mp1": "downsample3",
    "head_elan_3": "bottom_up4",
    "mp2": "downsample4",
    "head_elan_4": "bottom_up5",
}
_SPP_LAYERS = {"cv1": "skip", "cv2": "branch.0", "m.0": "branch.1", "m.1.cv1": "branch.2", "m.1.cv2": "branch.4"}
_SPP_LAYERS |= {"m.2": "branch.5", "cv3": "merge"}
# The released ShuffleNet blocks list convolutions, batch norms and activations in one flat sequence.
_FLAT_LAYERS = {
    "1": {"0": "shortcut.0.conv", "1": "shortcut.0.bn", "2": "shortcut.1.conv", "3": "shortcut.1.bn"},
    "2": {"0": "branch.0.conv", "1": "branch.0.bn", "3": "branch.1.conv", "4": "branch.1.bn"}
    | {"5": "branch.2.conv", "6": "branch.2.bn"},
}
_CONV_OR_NORM = {"0": "conv", "1": "bn"}


def _rename_shuffle_block(match: re.Match[str]) -> str:
    """Return the key prefix of a 3D block. The released files number blocks globally; stages start at 0, 4 and 12."""
    block_index = int(match[1])
    stage_index = (block_index >= 4) + (block_index >= 12)
    return f"stages.{stage_index}.{block_index - (0, 4, 12)[stage_index]}."


_ELAN_BLOCK_RULES: list[_RenameRule] = [(r"\.cv1\.", ".skip."), (r"\.cv2\.", ".entry."), (r"\.out\.", ".merge.")]
_BACKBONE_RULES: list[_RenameRule] = [
    # ShuffleNet, 2D and 3D
    (r"^conv1\.([01])\.", lambda match: f"stem.{_CONV_OR_NORM[match[1]]}."),
    (r"^stage(\d)\.", lambda match: f"stages.{int(match[1]) - 2}."),
    (r"^features\.(\d+)\.", _rename_shuffle_block),
    (r"br?anch([12])\.(\d)", lambda match: _FLAT_LAYERS[match[1]].get(match[2], match[0])),
    # ResNeXt
    (r"^(conv|bn)1\.", r"stem.\1."),
    (r"\.(conv|bn)([123])\.", lambda match: f".branch.{int(match[2]) - 1}.{match[1]}."),
    (r"downsample\.([01])", lambda match: f"shortcut.{_CONV_OR_NORM[match[1]]}"),
    # ELAN
    (r"^(layer_\d\.0)\.cv1", r"\1.pooled.1"),
    (r"^(layer_\d\.0)\.cv2", r"\1.strided"),
    *_ELAN_BLOCK_RULES,
    (r"\.cv([34])\.", lambda match: f".chain.{int(match[1]) - 3}."),
    (r"^layer_?(\d)\.", lambda match: f"stages.{int(match[1]) - 1}."),
]
_FPN_RULES: list[_RenameRule] = [
    (r"^(mp\d)\.cv1", r"\1.pooled.1"),
    (r"^(mp\d)\.cv2", r"\1.strided"),
    *_ELAN_BLOCK_RULES,
    (r"\.cv3\.", ".chain."),
    (r"^head_conv_(\d)", lambda match: f"outputs.{int(match[1]) - 1}.0"),
    (r"^out_layers\.(\d)", r"outputs.\1.1"),
    (r"^\w+", lambda match: _NECK_LAYERS.get(match[0], match[0])),
]
_PLAIN_SPP_RULES: list[_RenameRule] = [(r"^cv1", "0"), (r"^cv2", "2")]
_CROSS_STAGE_SPP_RULES: list[_RenameRule] = [
    (r"^(m\.\d\.cv\d|m\.\d|cv\d)", lambda match: _SPP_LAYERS.get(match[0], match[0]))
]
_HEAD_RULES: list[_RenameRule] = [
    (r"^non_shared_heads\.(\d)\.(cls|reg)_feats", lambda match: f"{match[1]}.decouplers.{_BRANCH_INDICES[match[2]]}"),
    (r"^(cls|reg)_channel_encoders\.(\d)", lambda match: f"{match[2]}.encoders.{_BRANCH_INDICES[match[1]]}"),
    (r"fuse_convs\.(\d)", lambda match: f"mix.{int(match[1]) - 1}" if int(match[1]) else "join.unit"),
    (r"^heads\.(\d)\.(cls|reg)_head", r"\1.\2_tower"),
    (r"^(conf|cls|reg)_preds\.(\d)", r"\2.\1_pred"),
]


def _add_branch_prefix(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Prefix the keys of a single-branch file as in a complete YOWOv2, and drop its classifier or predictors."""
    if any(key.startswith("backbone_2d.") for key in weights):
        return weights
    if any(key.startswith("fpn.") for key in weights):
        prefix, key_pattern = "backbone_2d.backbone.", r"(backbone|neck|fpn|non_shared_heads)\."
    else:
        prefix, key_pattern = "backbone_3d.backbone.", r"(conv1|bn1|features|layer\d)\."
        if not any(value.ndim == 5 for value in weights.values()):
            return {}
    return {prefix + key: value for key, value in weights.items() if re.match(key_pattern, key)}


def _rename_conv_module(key: str, weights: Mapping[str, Tensor]) -> str:
    """Convert the `convs.N` part of `key` to the naming of ConvModule."""
    if not (match := re.fullmatch(r"(.*)\.convs\.([0134])\.(\w+)", key)):
        return key
    module_name, layer_index = match[1], int(match[2])
    is_separable = f"{module_name}.convs.3.weight" in weights  # and so has two ConvModules
    submodule_prefix = f"{layer_index // 3}." if is_separable else ""
    return f"{module_name}.{submodule_prefix}{'bn' if layer_index % 3 else 'conv'}.{match[3]}"


def rename_weights(checkpoint: Mapping[str, Any], source: str) -> dict[str, Tensor]:
    """Return the weights of `checkpoint` under mmedge's keys. Converted weights are returned unchanged."""
    weights = extract_state_dict(checkpoint)
    if any(key.startswith(("motion_backbone.", "neck.spp.")) for key in weights):
        return weights
    weights = _add_branch_prefix(weights)
    if not weights:
        raise MMEdgeError(f"{source} is not a YOWOv2 model, one of its backbones, or a Kinetics TSM checkpoint.")

    is_cross_stage = any(".neck.m." in key for key in weights)
    sections = [
        ("backbone_3d.backbone.", "motion_backbone.", _BACKBONE_RULES),
        ("backbone_2d.backbone.backbone.", "backbone.", _BACKBONE_RULES),
        ("backbone_2d.backbone.neck.", "neck.spp.", _CROSS_STAGE_SPP_RULES if is_cross_stage else _PLAIN_SPP_RULES),
        ("backbone_2d.backbone.fpn.", "neck.", _FPN_RULES),
        ("backbone_2d.backbone.", "head.levels.", _HEAD_RULES),
        ("", "head.levels.", _HEAD_RULES),
    ]
    renamed = {}
    for key, value in weights.items():
        source_prefix, target_prefix, rules = next(section for section in sections if key.startswith(section[0]))
        name = _rename_conv_module(key, weights).removeprefix(source_prefix)
        for pattern, replacement in rules:
            name = re.sub(pattern, replacement, name)
        renamed[target_prefix + name] = value
    return renamed
