"""Wraps each model family's streaming step in the flat inputs and outputs that ONNX requires."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from mmaction.registry import MODELS
from mmengine import Config, DefaultScope
from mmengine.runner import CheckpointLoader
from torch import Tensor, nn

from mmedge.deploy.clip_format import ClipFormat
from mmedge.deploy.configs import get_test_dataset_config
from mmedge.deploy.lowering.yowo_stream import lower_yowo_stream
from mmedge.deploy.lowering.yowov2 import YOWOv2Stream
from mmedge.formats.manifest import FRAME_INPUT, Manifest, StateLink
from mmedge.formats.reference_run import ReferenceRun
from mmedge.formats.versions import FORMAT_VERSIONS
from mmedge.models.checkpoints.loading import extract_state_dict, get_checkpoint_classes
from mmedge.models.detectors.yowo_stream import YOWOStream
from mmedge.models.detectors.yowov2 import YOWOv2
from mmedge.models.recognizers.stream import StreamRecognizer
from mmedge.models.streaming.state_context import StateContext
from mmedge.models.streaming.video_stream import StreamSegment, VideoStream
from mmedge.utils.errors import MMEdgeError

type Tensors = dict[str, Tensor]


class StepGraph(nn.Module):
    """`forward(frame, *state)` returns the model's outputs followed by the next state."""

    links: list[StateLink]
    warmup_steps: int
    context_frame_count: int  # the number of frames that fill the clip window and the state

    def __init__(self, model: Any, clip_format: ClipFormat, classes: list[str]) -> None:
        super().__init__()
        self.model, self.clip_format, self.classes = model.eval(), clip_format, classes
        self.context_frame_count = clip_format.length
        with torch.no_grad():
            outputs, next_state = self._initialize_stream(torch.zeros(1, 3, *clip_format.size[::-1]))
        self.output_shapes = {name: tuple(tensor.shape) for name, tensor in outputs.items()}
        self.input_names = [FRAME_INPUT, *(link.input for link in self.links)]
        self.output_names = [*outputs, *next_state]
        self.eval()

    @property
    def verification_frame_count(self) -> int:
        return 3 * self.context_frame_count // 2 + 1  # enough for the window to fill and then slide

    def _initialize_stream(self, frame: Tensor) -> tuple[Tensors, Tensors]:
        """Set `links` and `warmup_steps` from a stream's first step, and return that step's outputs and state."""
        raise NotImplementedError

    def _run_step(self, frame: Tensor, state: Mapping[str, Tensor]) -> tuple[Tensors, Tensors]:
        raise NotImplementedError

    def _compute_reference_outputs(self, frames: np.ndarray, frame_indices: np.ndarray) -> list[Tensors]:
        """Return the original model's outputs for each of `frames` at `frame_indices`."""
        raise NotImplementedError

    def get_task_fields(self) -> dict[str, Any]:
        """Return the manifest fields that depend on the task."""
        raise NotImplementedError

    def forward(self, frame: Tensor, *state: Tensor) -> tuple[Tensor, ...]:
        outputs, next_state = self._run_step(frame, dict(zip(self.input_names[1:], state, strict=True)))
        return (*outputs.values(), *next_state.values())

    def create_inputs(self, clip: Tensor) -> list[Tensor]:
        """Return `forward`'s arguments for the last frame of a (1, 3, T, H, W) clip, with zero state."""
        return [clip[:, :, -1].contiguous(), *(torch.zeros(link.shape) for link in self.links)]

    def test_step(self, data: dict[str, Any]) -> list[Any]:
        return self.model.test_step(data)

    def build_manifest(self, graph_sha256: str) -> Manifest:
        return Manifest(
            format_version=FORMAT_VERSIONS["bundle"],
            classes=self.classes,
            input_size=self.clip_format.size,
            fps=self.clip_format.fps,
            outputs=self.output_shapes,
            state=self.links,
            warmup_steps=self.warmup_steps,
            graph_sha256=graph_sha256,
            **self.get_task_fields(),
        )

    @torch.no_grad()
    def record_reference_run(self, frames: np.ndarray) -> ReferenceRun:
        """Record the original model's outputs on the first frame, one with a partial history, and the last."""
        frame_indices = np.unique([0, min(self.context_frame_count, len(frames)) // 2, len(frames) - 1])
        results = self._compute_reference_outputs(frames, frame_indices)
        outputs = {name: np.stack([result[name].numpy() for result in results]) for name in self.output_shapes}
        if not all(np.isfinite(array).all() for array in outputs.values()):
            raise MMEdgeError("The checkpoint produces NaN or infinite outputs in PyTorch: its training diverged.")
        return ReferenceRun(frames, frame_indices, outputs)


class _YOWOv2Graph(StepGraph):
    def _initialize_stream(self, frame: Tensor) -> tuple[Tensors, Tensors]:
        self.stream = YOWOv2Stream(self.model, self.clip_format.length)
        outputs, timeline = self.stream.step(frame, None)
        self.links, self.warmup_steps = timeline.links, timeline.warmup_steps
        return outputs, timeline.next_state

    def _run_step(self, frame: Tensor, state: Mapping[str, Tensor]) -> tuple[Tensors, Tensors]:
        outputs, timeline = self.stream.step(frame, state)
        return outputs, timeline.next_state

    def _compute_reference_outputs(self, frames: np.ndarray, frame_indices: np.ndarray) -> list[Tensors]:
        return [
            self.model(self.clip_format.extract_clip(frames, index), mode="tensor")._asdict() for index in frame_indices
        ]

    def get_task_fields(self) -> dict[str, Any]:
        return dict(task="dense_detection", selection=self.model.selection)


class _CachedGraph(StepGraph):
    """The graph of a `StreamModel`. It has an interval of 1, and the runtime delays its state by the real interval."""

    def _initialize_stream(self, frame: Tensor) -> tuple[Tensors, Tensors]:
        if not self.model.backbone.is_causal:
            raise MMEdgeError(
                "A two-way shift reads the next frame, which a stream does not have yet. "
                "Fine-tune this checkpoint with model.backbone.shift.direction=one_way, and export that."
            )
        for layer in self.model.modules():
            if hasattr(layer, "fused_attn"):  # the fused operator exports with a dropout that TensorRT rejects
                layer.fused_attn = False
        self.stream = self._lower_model()
        outputs, context = self.stream.step_rows(frame, None, 1, 1)  # one step, with an interval of 1
        delay = self.model.sampling.interval
        self.links = [
            StateLink(
                name, f"next.{name}", delay, tuple(tensor.shape), from_zero=name in context.zero_initialized_names
            )
            for name, tensor in context.next_state.items()
        ]
        self.warmup_steps = self.model.warmup_steps
        self.context_frame_count = max(self.context_frame_count, self.warmup_steps * delay)
        return self._map_state_outputs(outputs, context)

    def _run_step(self, frame: Tensor, state: Mapping[str, Tensor]) -> tuple[Tensors, Tensors]:
        return self._map_state_outputs(*self.stream.step_rows(frame, state, 1, 1))

    def test_step(self, data: dict[str, Any]) -> list[Any]:
        """Run each clip as a new stream. A clip has one frame per step, not one per interval."""
        for clip, sample in zip(data["inputs"], data["data_samples"], strict=True):
            times = np.arange(clip.shape[1]) / self.clip_format.fps
            sample.stream_segment = StreamSegment(VideoStream(self.model.sampling), times.tolist())
        return super().test_step(data)

    def _lower_model(self) -> Any:
        """Return an equivalent model that is optimized for inference."""
        return self.model

    def _map_state_outputs(self, outputs: Tensors, context: StateContext) -> tuple[Tensors, Tensors]:
        return outputs, {link.output: context.next_state[link.input] for link in self.links}

    def _compute_reference_outputs(self, frames: np.ndarray, frame_indices: np.ndarray) -> list[Tensors]:
        video = torch.tensor(frames).permute(3, 0, 1, 2)[None]
        outputs, _ = self.model.step_clips(video, None, self.model.sampling.interval)
        return [{name: tensor[:, index] for name, tensor in outputs.items()} for index in frame_indices]


class _RecognizerGraph(_CachedGraph):
    def get_task_fields(self) -> dict[str, Any]:
        return dict(task=self.model.head.task, activation=self.model.head.activation)


class _YOWOStreamGraph(_CachedGraph):
    def _lower_model(self) -> Any:
        return lower_yowo_stream(self.model)

    def get_task_fields(self) -> dict[str, Any]:
        fields = {name: getattr(self.model, name) for name in ("selection", "activation", "threshold")}
        return dict(fields, task="dense_detection")


_GRAPH_CLASSES: dict[type[nn.Module], type[StepGraph]] = {
    YOWOv2: _YOWOv2Graph,
    StreamRecognizer: _RecognizerGraph,
    YOWOStream: _YOWOStreamGraph,
}


def get_graph_class(model: nn.Module) -> type[StepGraph]:
    for model_class, graph_class in _GRAPH_CLASSES.items():
        if isinstance(model, model_class):
            return graph_class
    supported_names = ", ".join(model_class.__name__ for model_class in _GRAPH_CLASSES)
    raise MMEdgeError(f"model.type must be one of mmedge's models ({supported_names}), got {type(model).__name__}.")


def build_step_graph(model_cfg: Config, checkpoint_path: str | None, input_size: list[int] | None) -> StepGraph:
    """Build the config's model and load its weights. `input_size` (width, height) overrides the test pipeline's."""
    with DefaultScope.overwrite_default_scope("mmaction"):
        model = MODELS.build(model_cfg.model)
    graph_class = get_graph_class(model)
    classes = (get_test_dataset_config(model_cfg).get("metainfo") or {}).get("classes") or ()
    if checkpoint_path is not None:
        checkpoint = CheckpointLoader.load_checkpoint(checkpoint_path, map_location="cpu")
        model.load_state_dict(extract_state_dict(checkpoint))
        classes = get_checkpoint_classes(checkpoint) or classes
    if len(classes) != model.num_classes:
        raise MMEdgeError(
            f"The model has {model.num_classes} classes, but there are {len(classes)} class names. "
            "Set test_dataloader.dataset.metainfo.classes."
        )
    return graph_class(model, ClipFormat.from_config(model_cfg, input_size), list(classes))
