"""A model's temporal sampling, which training, testing and export all read from `model.sampling`."""

from typing import Annotated, Literal

import msgspec

from mmedge.core.types import Count, Fraction, FrameRate


class Sampling(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A stream runs `fps` steps per second, and a frame's temporal neighbour is `interval` steps before it.

    A training clip has `clip_len` frames, `interval` steps apart, after `lead_in` frames that only initialize the
    state. If `lead_in` is None, it is the depth of the frame cache. The playback speed is a random element of `speeds`.
    With probability `cut_chance`, a recurrent neck starts from another clip's state. If `streamed` is false, testing
    scores each key frame from an independent clip.
    """

    clip_len: Count = 8
    fps: FrameRate = 30
    interval: Count = 1
    key_frame: Literal["first", "middle", "last"] = "last"
    lead_in: Annotated[int, msgspec.Meta(ge=0, le=1024)] | None = None
    speeds: Annotated[tuple[Annotated[float, msgspec.Meta(gt=0, le=16)], ...], msgspec.Meta(min_length=1)] = (1,)
    cut_chance: Fraction = 0.7
    streamed: bool = True

    @property
    def key_index(self) -> int:
        return {"first": 0, "middle": self.clip_len // 2, "last": self.clip_len - 1}[self.key_frame]
