"""The base class of the models that carry state from frame to frame."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, Literal

import numpy as np
import torch
from mmaction.registry import MODELS
from mmaction.structures import ActionDataSample
from mmengine.runner import CheckpointLoader
from torch import Tensor

from mmedge.models.base import EdgeModel
from mmedge.models.checkpoints.loading import add_offline_hint_on_error, check_weights_match, extract_state_dict
from mmedge.models.checkpoints.tsm import BACKBONE_PREFIX, is_tsm_state_dict, rename_tsm_weights
from mmedge.models.streaming.sampling import Sampling
from mmedge.models.streaming.state_context import State, StateContext
from mmedge.models.streaming.video_stream import StepFunction, StreamSegment
from mmedge.utils.errors import MMEdgeError
from mmedge.utils.settings import parse_settings

type Outputs = dict[str, Tensor]  # by the output names of a bundle's graph
type InputKind = Literal["frames", "features"]  # "features" are backbone outputs that FeatureCacheHook has cached

_MIN_HISTORY_SECONDS = 2.0


class StreamModel(EdgeModel):
    """A stateful model of (B, 3, T, H, W) RGB clips in 0..255. `sampling` holds the fields of `Sampling`.

    `pretrained` is True for the backbone's ImageNet weights, or the path or URL of a TSM or mmedge checkpoint.
    """

    def __init__(self, backbone: dict[str, Any], sampling: dict[str, Any], pretrained: str | bool | None) -> None:
        super().__init__()
        self.pretrained = pretrained
        self.sampling = parse_settings(sampling, Sampling, "model.sampling")
        self.backbone = MODELS.build(backbone)

    @property
    def temporal_receptive_field(self) -> int:
        """The number of frames, `sampling.interval` steps apart, that a streamed output depends on."""
        raise NotImplementedError

    @property
    def warmup_steps(self) -> int:
        """The number of steps on a constant frame after which the state stops changing."""
        raise NotImplementedError

    @property
    def lead_in_length(self) -> int:
        """The number of frames before a training clip that only initialize the state."""
        raise NotImplementedError

    def step_rows(
        self, frames: Tensor, state: State | None, step_count: int, interval: int
    ) -> tuple[Outputs, StateContext]:
        """Run `step_count` steps on (T * B, 3, H, W) `frames`. Return the (T * B, ...) outputs and the context."""
        raise NotImplementedError

    def loss(self, clips: Tensor, samples: list[ActionDataSample], first_index: int) -> dict[str, Tensor]:
        """Return the losses on the frames of `clips` from `first_index` on."""
        raise NotImplementedError

    def set_prediction(self, sample: ActionDataSample, outputs: Mapping[str, np.ndarray]) -> ActionDataSample:
        """Decode the (T, ...) `outputs` as the runtime does, and store the result in `sample`."""
        raise NotImplementedError

    def init_weights(self) -> None:
        if not self.pretrained:
            return
        with add_offline_hint_on_error():
            if self.pretrained is True:
                weights = self.backbone.download_imagenet_weights()
            else:
                weights = _load_backbone_weights(self.pretrained)
        check_weights_match(self.backbone.net.state_dict(), weights, self.pretrained, self.backbone.name)
        self.backbone.net.load_state_dict(weights)

    def get_loading_transform_config(self, training: bool) -> dict[str, Any]:
        sampling = self.sampling
        if sampling.streamed and self.backbone.is_causal and not training:
            history = max(self.temporal_receptive_field * sampling.interval / sampling.fps, _MIN_HISTORY_SECONDS)
            return dict(type="LoadStream", history=history)
        return dict(
            type="LoadClip",
            clip_len=sampling.clip_len,
            fps=sampling.fps,
            intervals=[sampling.interval * speed for speed in (sampling.speeds if training else (1,))],
            key_index=sampling.key_index,
            lead_in=self.lead_in_length if training else 0,
            every_frame=training,
        )

    def _get_step_function(self, input_kind: InputKind) -> StepFunction:
        """Return the form of `step_rows` that accepts `input_kind`."""
        if input_kind != "frames":
            raise MMEdgeError(f"{type(self).__name__} supports only input_kind='frames', got {input_kind!r}.")
        return self.step_rows

    def step_clips(
        self, clips: Tensor, state: State | None, interval: int = 1, input_kind: InputKind = "frames"
    ) -> tuple[Outputs, State]:
        """Return the (B, T, ...) outputs for (B, C, T, H, W) `clips`, and the next state."""
        step_count = int(clips.shape[2])
        outputs, context = self._get_step_function(input_kind)(flatten_clips(clips), state, step_count, interval)
        return {name: unflatten_clips(rows, step_count) for name, rows in outputs.items()}, context.next_state

    def step(self, frames: Tensor, state: State | None, interval: int = 1) -> tuple[Any, State]:
        """Continue a stream from `state`, or start one if it is None. Return the outputs and the next state.

        The outputs do not depend on how a video is divided between calls. They are a tensor if the model has a single
        output, and otherwise a dict of tensors.
        """
        outputs, state = self.step_clips(frames, state, interval)
        return _unwrap_single_output(outputs), state

    def forward(
        self,
        inputs: Tensor | Sequence[Tensor],
        data_samples: list[ActionDataSample] | None = None,
        mode: str = "tensor",
    ) -> Any:
        if mode not in ("tensor", "loss", "predict"):
            raise ValueError(f"mode must be 'tensor', 'loss' or 'predict', got {mode!r}.")
        samples = data_samples or [ActionDataSample() for _ in inputs]
        if mode == "predict" and "stream_segment" in samples[0]:
            return list(self._predict_streamed_samples(inputs, samples))
        clips = inputs if isinstance(inputs, Tensor) else torch.stack(list(inputs))
        if mode == "loss":
            return self.loss(clips, samples, samples[0].get("lead_in", 0))
        outputs, _ = self.step_clips(clips, None, input_kind=get_input_kind(samples))
        if mode == "tensor":
            return _unwrap_single_output(outputs)
        return [self._attach_prediction(sample, clips, outputs, index) for index, sample in enumerate(samples)]

    def _attach_prediction(
        self, sample: ActionDataSample, frames: Tensor, outputs: Outputs, index: int | slice
    ) -> ActionDataSample:
        sample.set_metainfo(dict(img_shape=tuple(frames.shape[-2:])))
        arrays = {name: tensor[index].float().numpy(force=True) for name, tensor in outputs.items()}
        return self.set_prediction(sample, arrays)

    def _predict_streamed_samples(self, inputs: Any, samples: list[ActionDataSample]) -> Iterator[ActionDataSample]:
        """Yield `samples` with their predictions. Consecutive segments of a stream run as one batch."""
        step_function = self._get_step_function(get_input_kind(samples))
        segments: list[StreamSegment] = [sample.pop("stream_segment") for sample in samples]
        for stream, group in groupby(range(len(samples)), lambda index: segments[index].stream):
            indices = list(group)
            frames = torch.cat([inputs[index] for index in indices], dim=1)
            outputs = stream.push(step_function, frames, [time for index in indices for time in segments[index].times])
            stop = 0
            for index in indices:
                start, stop = stop, stop + len(segments[index].times)
                yield self._attach_prediction(samples[index], frames, outputs, slice(start, stop))


def get_input_kind(samples: Sequence[ActionDataSample]) -> InputKind:
    """Return the kind of input that the data pipeline loaded for the batch `samples`."""
    return samples[0].get("input_kind", "frames")


def flatten_clips(clips: Tensor) -> Tensor:
    """Reshape (B, C, T, H, W) to (T * B, C, H, W)."""
    return clips.permute(2, 0, 1, 3, 4).flatten(0, 1)


def unflatten_clips(rows: Tensor, step_count: int) -> Tensor:
    """Reshape (T * B, ...) to (B, T, ...), where T is `step_count`."""
    return rows.unflatten(0, (step_count, -1)).transpose(0, 1)


def _unwrap_single_output(outputs: Outputs) -> Tensor | Outputs:
    return outputs if len(outputs) > 1 else outputs["cls"]


def _load_backbone_weights(source: str) -> dict[str, Tensor]:
    weights = extract_state_dict(CheckpointLoader.load_checkpoint(source, map_location="cpu"))
    if is_tsm_state_dict(weights):
        weights, _ = rename_tsm_weights(weights, source)
    return {
        key.removeprefix(BACKBONE_PREFIX): value for key, value in weights.items() if key.startswith(BACKBONE_PREFIX)
    }
