"""Evaluates a stateful model as the runtime runs it: on whole videos, in frame order."""

from typing import Any

from mmaction.registry import HOOKS
from mmengine.hooks import Hook
from mmengine.runner import Runner

from mmedge.engine.runner_state import unwrap_model
from mmedge.models.streaming.video_stream import StreamSegment, VideoStream
from mmedge.utils.errors import MMEdgeError


@HOOKS.register_module()
class StreamHook(Hook):
    """Keep the current video's state between batches, and reset it at each video boundary."""

    _stream: VideoStream
    _position: tuple[str, float] | None = None  # the video id and the timestamp that the stream has reached

    def _before_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, mode: str = "train") -> None:
        for sample in data_batch["data_samples"]:
            if "times" not in sample:  # LoadClip's samples are independent of each other
                continue
            if sample.since is None:
                self._stream = VideoStream(unwrap_model(runner).sampling)
            elif self._position != (sample.video_id, sample.since):
                raise MMEdgeError(
                    f"The frames of {sample.video_id} arrived out of order. "
                    "Set sampler.type=VideoSampler in the data loader."
                )
            self._position = sample.video_id, sample.time
            # A data field is passed by reference, whereas metainfo is deep-copied.
            sample.stream_segment = StreamSegment(self._stream, sample.times)
