"""A timm image network applied to each frame, with an optional frame cache."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any, Self

import timm
import torch
from mmaction.registry import MODELS
from torch import Tensor, nn

from mmedge.core.detections import STRIDES
from mmedge.models.backbones.folded_norm import enable_batch_norm_folding
from mmedge.models.backbones.shift import Shift, TemporalShiftHook, register_shift_hooks, use_state_context
from mmedge.models.streaming.state_context import StateContext
from mmedge.utils.errors import MMEdgeError
from mmedge.utils.settings import parse_settings


@MODELS.register_module()
class ImageBackbone(nn.Module):
    """Wraps the timm model `name`, which includes the tag of its ImageNet weights.

    Args:
        shift: The fields of `Shift`, or None for no frame cache.
        train_from: The name of the first trainable module. The modules before it are frozen.
        frozen: Freeze every module.
        frozen_depthwise: Also freeze the depthwise convolutions and their batch norms, which have few parameters and
            slow gradients on a CPU.
        stop_before: The name of a module to remove, together with every module after it.
        fixed_statistics: Never update the running statistics of batch norm.
        options: Keyword arguments of `timm.create_model`.
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self,
        *,
        name: str,
        shift: dict[str, Any] | None = None,
        train_from: str | None = None,
        frozen: bool = False,
        frozen_depthwise: bool = False,
        stop_before: str | None = None,
        fixed_statistics: bool = False,
        options: dict[str, Any] | None = None,
    ) -> None:
        super().__init__()
        if not timm.is_model(name):
            raise MMEdgeError(f"timm has no model named {name!r}.")
        self.name, self.fixed_statistics = name, fixed_statistics
        net: Any = timm.create_model(name, num_classes=0, **(options or {}))
        self.net = net
        self.out_channels: int = self.net.num_features
        if stop_before is not None:
            self._truncate_network(stop_before)
        for key in ("mean", "std"):
            self.register_buffer(key, 255 * torch.tensor(self.net.pretrained_cfg[key]).view(3, 1, 1), persistent=False)
        self.shift_hooks: Sequence[TemporalShiftHook] = ()
        if shift is not None:
            self.shift_hooks = register_shift_hooks(self.net, parse_settings(shift, Shift, "model.backbone.shift"))
        enable_batch_norm_folding(self.net)
        modules = list(self.net.modules())
        self._frozen_modules = modules[: None if frozen else self._get_module_index(train_from or "", "train_from")]
        for conv, norm in pairwise(modules) if frozen_depthwise else ():
            if isinstance(conv, nn.Conv2d) and conv.groups > 1:
                self._frozen_modules += [conv, norm] if isinstance(norm, nn.BatchNorm2d) else [conv]
        for module in self._frozen_modules:
            for parameter in module.parameters(recurse=False):
                parameter.requires_grad = False

    def _get_module_index(self, module_name: str, option_name: str) -> int:
        """Return the index of `module_name` in `net.modules()`. `option_name` is for the error message."""
        names = [name for name, _ in self.net.named_modules()]
        if module_name not in names:
            raise MMEdgeError(f"{option_name} is {module_name!r}, but {self.name} has no such module.")
        return names.index(module_name)

    def _truncate_network(self, stop_before: str) -> None:
        """Replace the module `stop_before` and all later modules with identities, and update `out_channels`."""
        modules = list(self.net.named_modules())
        stop_index = self._get_module_index(stop_before, "stop_before")
        widths = [len(layer.weight) for _, layer in modules[:stop_index] if getattr(layer, "weight", None) is not None]
        if not widths:
            raise MMEdgeError(f"stop_before is {stop_before!r}, which removes every layer of {self.name}.")
        self.out_channels = widths[-1]
        for name, _ in reversed(modules[stop_index:]):  # children before their parents
            parent_name, _, child_name = name.rpartition(".")
            setattr(self.net.get_submodule(parent_name), child_name, nn.Identity())

    @property
    def is_causal(self) -> bool:
        return all(hook.shift.direction == "one_way" for hook in self.shift_hooks)

    def download_imagenet_weights(self) -> dict[str, Tensor]:
        """Return the ImageNet weights of `net`, which timm downloads from its model hub and caches."""
        try:
            weights = timm.create_model(self.name, pretrained=True, num_classes=0).state_dict()
        except Exception as error:  # the hub client raises many unrelated exception types
            raise MMEdgeError(f"Cannot download timm's {self.name}: {str(error).strip().splitlines()[0]}") from error
        return {key: weights[key] for key in self.net.state_dict() if key in weights}

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        for module in self.net.modules() if self.fixed_statistics else self._frozen_modules:
            if isinstance(module, nn.BatchNorm2d):
                module.eval()
        return self

    def forward(self, frames: Tensor, context: StateContext) -> Tensor:
        """Map (N, 3, H, W) RGB `frames` in 0..255 to (N, C, h, w) features."""
        with use_state_context(context):
            features = self.net.forward_features((frames - self.mean) / self.std)
        return features.permute(0, 3, 1, 2) if getattr(self.net, "output_fmt", None) == "NHWC" else features

    def extract_pyramid(self, frames: Tensor, context: StateContext) -> list[Tensor]:
        """Map `frames`, as in `forward`, to feature maps at strides 8, 16 and 32."""
        with use_state_context(context):
            return self.net.forward_intermediates((frames - self.mean) / self.std, indices=3, intermediates_only=True)

    @torch.no_grad()
    def infer_pyramid_channels(self) -> list[int]:
        """Return the channel count of each map of `extract_pyramid`, measured on a blank input."""
        input_size = 2 * STRIDES[-1]
        was_training = self.training
        pyramid: list[Tensor] = []
        if hasattr(self.net, "forward_intermediates"):
            with suppress(AssertionError):  # raised by networks with a fixed input size
                blank_frame = torch.zeros(1, 3, input_size, input_size)
                pyramid = self.eval().extract_pyramid(blank_frame, StateContext(None, step_count=1))
        self.train(was_training)
        if tuple(input_size // level.shape[2] for level in pyramid) != STRIDES:
            raise MMEdgeError(
                f"{self.name} does not output feature maps at strides 8, 16 and 32. Use a ResNet or a MobileNet."
            )
        return [level.shape[1] for level in pyramid]
