"""The temporal shift: some of a block's input channels come from a neighbouring frame."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Annotated, Literal

import msgspec
import torch
from timm.models import resnet, swin_transformer, vision_transformer
from timm.models._efficientnet_blocks import InvertedResidual, UniversalInvertedResidual
from torch import Tensor, nn

from mmedge.models.streaming.state_context import StateContext
from mmedge.utils.errors import MMEdgeError

# timm's blocks take only a tensor, so the hooks read the current call's StateContext from this variable.
_STATE_CONTEXT: ContextVar[StateContext] = ContextVar("state_context")


class Shift(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """The settings in `model.backbone.shift`.

    `ratio` is the fraction of the channels shifted in each direction. `blocks` indexes the blocks that support a shift;
    None selects all of them. `place` is the position of the shift within a transformer block.
    """

    ratio: Annotated[float, msgspec.Meta(gt=0, le=0.5)] = 1 / 8
    direction: Literal["one_way", "two_way"] = "one_way"
    blocks: list[int] | None = None
    place: Literal["before_attention", "after_attention"] = "before_attention"


class TemporalShiftHook:
    """A forward pre-hook that shifts the input of the layer `name` in time. `axis` is the channel axis.

    As in TSM's weights, the first fold of channels comes from the next frame and the second from the previous frame.
    """

    def __init__(self, name: str, axis: int, shift: Shift) -> None:
        self.name, self.axis, self.shift = name, axis, shift

    def compute_fold_size(self, channels: int) -> int:
        return max(int(channels * self.shift.ratio), 1)

    def __call__(self, layer: nn.Module, inputs: tuple[Tensor]) -> Tensor:
        context = _STATE_CONTEXT.get()
        channels = int(inputs[0].shape[self.axis])
        fold_size = self.compute_fold_size(channels)
        first_fold, second_fold, unshifted = inputs[0].split(
            [fold_size, fold_size, channels - 2 * fold_size], self.axis
        )
        if self.shift.direction == "two_way":
            first_fold = context.get_next_values(first_fold)
        return torch.cat([first_fold, context.get_previous_values(self.name, second_fold), unshifted], self.axis)


@contextmanager
def use_state_context(context: StateContext) -> Iterator[None]:
    token = _STATE_CONTEXT.set(context)
    try:
        yield
    finally:
        _STATE_CONTEXT.reset(token)


def _find_shift_layers(net: nn.Module, position: str) -> Iterator[tuple[str, int]]:
    """Yield the name and channel axis of the layer to shift in each residual block. Shortcuts are not shifted."""
    for name, block in net.named_modules():
        if isinstance(block, InvertedResidual) and block.has_skip:
            yield f"{name}.conv_pw", 1
        elif isinstance(block, UniversalInvertedResidual) and block.has_skip:
            yield f"{name}.dw_start", 1
        elif isinstance(block, resnet.Bottleneck | resnet.BasicBlock):
            yield f"{name}.conv1", 1
        elif isinstance(block, swin_transformer.SwinTransformerBlock | vision_transformer.Block):
            yield f"{name}.{'norm1' if position == 'before_attention' else 'drop_path1'}", -1


def register_shift_hooks(net: nn.Module, shift: Shift) -> Sequence[TemporalShiftHook]:
    """Register a TemporalShiftHook on each block of `net` that `shift` selects, and return the hooks."""
    layers = list(_find_shift_layers(net, shift.place))
    if not layers:
        raise MMEdgeError(f"{type(net).__name__} has no residual block to shift. Set model.backbone.shift=None.")
    block_indices = range(len(layers)) if shift.blocks is None else shift.blocks
    if invalid_indices := [index for index in block_indices if not 0 <= index < len(layers)]:
        raise MMEdgeError(f"shift.blocks must be between 0 and {len(layers) - 1}, got {invalid_indices[0]}.")
    hooks = [TemporalShiftHook(*layers[index], shift) for index in sorted(set(block_indices))]
    for hook in hooks:
        net.get_submodule(hook.name).register_forward_pre_hook(hook)
    return hooks
