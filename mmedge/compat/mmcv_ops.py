"""`mmdet.models` imports `mmcv._ext`, which mmcv-lite lacks and which no longer compiles against current torch.

A stub module implements NMS and RoIAlign with torchvision. A compiled mmcv is not patched.
"""

import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec
from typing import Any, NoReturn

import torch
import torchvision
from torch import Tensor

_EXTENSION_MODULE_NAME = "mmcv._ext"
_AVERAGE_POOL_MODE = 1  # mmcv's code for average pooling


def nms(boxes: Tensor, scores: Tensor, iou_threshold: float, offset: int) -> Tensor:
    return torchvision.ops.nms(boxes + boxes.new_tensor([0, 0, offset, offset]), scores, iou_threshold)


def roi_align_forward(features: Tensor, rois: Tensor, output: Tensor, *argmax: Tensor, **options: Any) -> None:
    if options["pool_mode"] != _AVERAGE_POOL_MODE:
        _raise_compiled_mmcv_required("RoIAlign with max pooling")
    settings = {name: options[name] for name in ("spatial_scale", "sampling_ratio", "aligned")}
    output.copy_(torchvision.ops.roi_align(features, rois, output.shape[2:], **settings))


def roi_align_backward(
    output_gradient: Tensor, rois: Tensor, argmax_y: Tensor, argmax_x: Tensor, gradient: Tensor, **options: Any
) -> None:
    # RoIAlign is linear in the features, so the gradient does not depend on their values.
    with torch.enable_grad():
        features = torch.zeros_like(gradient, requires_grad=True)
        output = torch.empty_like(output_gradient)
        roi_align_forward(features, rois.detach(), output, **options)
        gradient.copy_(torch.autograd.grad(output, features, output_gradient)[0])


def _raise_compiled_mmcv_required(operator: str) -> NoReturn:
    raise NotImplementedError(f"{operator} needs compiled mmcv: pip uninstall mmcv-lite && mim install 'mmcv<2.2'")


def _get_operator_stub(name: str) -> Callable[..., NoReturn]:
    if name.startswith("__"):
        raise AttributeError(name)
    return lambda *args, **kwargs: _raise_compiled_mmcv_required(f"The operator {name}")


def apply_patch() -> None:
    if find_spec(_EXTENSION_MODULE_NAME) is not None:
        return
    stub_module = module_from_spec(ModuleSpec(_EXTENSION_MODULE_NAME, loader=None))
    vars(stub_module).update(
        nms=nms,
        roi_align_forward=roi_align_forward,
        roi_align_backward=roi_align_backward,
        __getattr__=_get_operator_stub,
    )
    sys.modules[_EXTENSION_MODULE_NAME] = stub_module
