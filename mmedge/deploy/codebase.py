"""mmedge as an mmdeploy codebase. mmdeploy has no action detection task, so it registers as VideoRecognition."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NoReturn
from weakref import WeakKeyDictionary

import numpy as np
from aenum import extend_enum
from mmaction.structures import ActionDataSample
from mmdeploy.codebase.base import CODEBASE, BaseBackendModel, BaseTask, MMCodebase
from mmdeploy.utils import Codebase, Task, get_backend, get_input_shape, get_onnx_config
from mmengine.registry import Registry
from torch import Tensor, nn

from mmedge.compat import mmdeploy_export
from mmedge.core.detections import get_frame_outputs
from mmedge.deploy.clip_format import ClipFormat
from mmedge.deploy.export import export_bundle
from mmedge.deploy.step_graph import StepGraph, build_step_graph
from mmedge.models.predictions import set_detections, set_scores
from mmedge.runtime import Model
from mmedge.utils.errors import MMEdgeError

TASKS = Registry("mmedge_tasks")
# `export_bundle` bound to each built graph's arguments, because mmdeploy passes only the graph to its exporter.
_EXPORTERS: WeakKeyDictionary[nn.Module, Callable[..., None]] = WeakKeyDictionary()
if "MMEDGE" not in Codebase.__members__:
    extend_enum(Codebase, "MMEDGE", "mmedge")


@CODEBASE.register_module("mmedge")
class MMEdge(MMCodebase):
    task_registry = TASKS

    @classmethod
    def register_deploy_modules(cls) -> None:
        """Do nothing: export traces the unmodified PyTorch step, so there are no rewriters."""

    @classmethod
    def register_all_modules(cls) -> None:
        """Do nothing: importing `mmedge.deploy` has registered the modules."""


class BundleModel(BaseBackendModel):
    """Adapt a bundle to MMEngine's `test_step`. Each clip is streamed from the initial state."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self._model = model

    def forward(
        self, inputs: Sequence[Tensor], data_samples: list[ActionDataSample], mode: str = "predict"
    ) -> list[ActionDataSample]:
        manifest, executor = self._model.manifest, self._model.executor
        clip_outputs = []
        for clip in inputs:
            state = executor.create_state()
            clip_outputs.append([executor.step(frame, state) for frame in clip.permute(1, 2, 3, 0).numpy(force=True)])
        if manifest.task != "dense_detection":
            logits = (np.concatenate([step["cls"] for step in steps]) for steps in clip_outputs)
            return [
                set_scores(*pair, manifest.task, manifest.activation) for pair in zip(data_samples, logits, strict=True)
            ]
        last_outputs = (get_frame_outputs(steps[-1]) for steps in clip_outputs)
        return [
            set_detections(sample, outputs, manifest.selection, manifest.input_size, manifest.activation)
            for sample, outputs in zip(data_samples, last_outputs, strict=True)
        ]


def _raise_sdk_unsupported(*args: Any, **kwargs: Any) -> NoReturn:
    raise MMEdgeError("mmdeploy's C++ SDK and partitioning cannot carry a stream's state. Use mmedge.runtime.")


@TASKS.register_module(Task.VIDEO_RECOGNITION.value)
class StreamTask(BaseTask):
    get_partition_cfg = get_preprocess = get_postprocess = get_model_name = visualize = staticmethod(
        _raise_sdk_unsupported
    )
    _graph: StepGraph | None = None

    @property
    def clip_format(self) -> ClipFormat:
        return ClipFormat.from_config(self.model_cfg, get_input_shape(self.deploy_cfg))

    def build_pytorch_model(self, model_checkpoint: str | None = None, *args: Any, **kwargs: Any) -> StepGraph:
        """Build the step graph, and write its model-specific tensor names to the deploy config."""
        self._graph = graph = build_step_graph(self.model_cfg, model_checkpoint, get_input_shape(self.deploy_cfg))
        _EXPORTERS[graph] = partial(export_bundle, self.deploy_cfg, self.model_cfg, model_checkpoint)
        get_onnx_config(self.deploy_cfg).update(input_names=graph.input_names, output_names=graph.output_names)
        return graph

    def build_backend_model(self, model_files: Sequence[str], *args: Any, **kwargs: Any) -> BundleModel:
        """Load the bundle at `model_files[0]`, which is its directory or a file in it."""
        path = Path(model_files[0])
        bundle = path if path.is_dir() else path.parent
        return BundleModel(Model.load(bundle, get_backend(self.deploy_cfg).value, "fp32"))

    def create_input(self, imgs: str | None, *args: Any, **kwargs: Any) -> tuple[dict[str, Any], list[Tensor]]:
        """Return the first clip of the video `imgs` (synthetic if None), and the step's inputs for its last frame."""
        clip_format = self.clip_format
        if imgs is None:
            frames, metainfo = clip_format.generate_frames(clip_format.length), dict(ori_shape=clip_format.size[::-1])
        else:
            frames, metainfo = clip_format.read_frames(Path(imgs), clip_format.length)
        clip = clip_format.extract_clip(frames, len(frames) - 1)
        full_image_box = np.array([[0, 0, *metainfo["ori_shape"][::-1]]], np.float32)  # for a per-person head
        sample = ActionDataSample(metainfo=dict(metainfo, person_boxes=full_image_box))
        data = dict(inputs=list(clip), data_samples=[sample])
        if self._graph is None:
            return data, [clip[:, :, -1].contiguous()]
        _EXPORTERS[self._graph] = partial(_EXPORTERS[self._graph], video=Path(imgs) if imgs else None)
        return data, self._graph.create_inputs(clip)


def _export_graph(stock_export: Callable[..., None], model: nn.Module, *args: Any, **kwargs: Any) -> None:
    """Make `torch2onnx` write a whole bundle for an mmedge model. Call `stock_export` for other models."""
    if model not in _EXPORTERS or "output_path_prefix" not in kwargs:
        stock_export(model, *args, **kwargs)
        return
    save_path = Path(f"{kwargs['output_path_prefix']}.onnx")
    _EXPORTERS[model](save_path.parent, graph_filename=save_path.name)


mmdeploy_export.apply_patch()
mmdeploy_export.wrap_onnx_export(_export_graph)
