"""Lowers YOWO-Stream. It already processes one frame per step, so only its head changes, as in YOWOv2."""

from copy import deepcopy

from mmedge.deploy.lowering.fusion import lower_head
from mmedge.models.detectors.yowo_stream import YOWOStream


def lower_yowo_stream(model: YOWOStream) -> YOWOStream:
    model = deepcopy(model).eval()
    lower_head(model.head, model.neck.out_channels, range(model.head.motion_channels))
    return model.eval()
