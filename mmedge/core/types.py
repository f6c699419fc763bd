"""Types and constants that configs, manifests and the runtime share."""

from typing import Annotated, Literal, get_args

from msgspec import Meta

Precision = Literal["fp32", "fp16", "bf16", "int8"]
Task = Literal["dense_detection", "whole_frame", "per_person"]
Count = Annotated[int, Meta(ge=1, le=1024)]
Fraction = Annotated[float, Meta(ge=0, le=1)]
FrameRate = Annotated[float, Meta(gt=0, le=1000)]
Polygon = Annotated[list[tuple[Fraction, Fraction]], Meta(min_length=3, max_length=200)]

PRECISIONS: tuple[Precision, ...] = get_args(Precision)
DEFAULT_THRESHOLD = 0.3
