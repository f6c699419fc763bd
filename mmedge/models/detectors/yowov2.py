"""YOWOv2: a 2D detector on a clip's last frame, fused with a 3D network on the entire clip."""

from collections.abc import Sequence
from typing import Any, Literal

from mmaction.registry import MODELS
from mmaction.structures import ActionDataSample
from mmengine.logging import print_log
from mmengine.runner import CheckpointLoader
from torch import Tensor

from mmedge.core.detections import SelectionConfig, check_input_size, get_frame_outputs
from mmedge.models.backbones.shared_stem import find_first_occurrences, run_shared_stem
from mmedge.models.base import EdgeModel
from mmedge.models.checkpoints.loading import add_offline_hint_on_error, check_weights_match
from mmedge.models.checkpoints.yowov2 import rename_weights
from mmedge.models.predictions import set_detections
from mmedge.utils.settings import parse_settings


@MODELS.register_module()
class YOWOv2(EdgeModel):
    """Takes (B, 3, T, H, W) RGB clips in 0..255, and detects the actions in the last frame.

    `pretrained` lists files or URLs of initial weights for the two branches, as released or converted.
    `test_cfg` holds the fields of `SelectionConfig`.
    """

    def __init__(
        self,
        *,
        backbone: dict[str, Any],
        neck: dict[str, Any],
        motion_backbone: dict[str, Any],
        head: dict[str, Any],
        pretrained: str | Sequence[str] | Literal[False] | None = None,
        test_cfg: dict[str, Any] | None = None,
        data_preprocessor: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(MODELS.build(data_preprocessor or dict(type="ActionDataPreprocessor", format_shape="NCTHW")))
        self.pretrained = [pretrained] if isinstance(pretrained, str) else pretrained
        self.selection = parse_settings(test_cfg or {}, SelectionConfig, "model.test_cfg")
        self.backbone = MODELS.build(backbone)
        self.neck = MODELS.build(dict(neck, in_channels=self.backbone.out_channels))
        self.motion_backbone = MODELS.build(motion_backbone)
        self.head = MODELS.build(
            dict(head, in_channels=self.neck.out_channels, motion_channels=self.motion_backbone.out_channels[-1])
        )

    @property
    def num_classes(self) -> int:
        return self.head.num_classes

    def get_classifier_parameter_names(self) -> list[str]:
        return [name for name, _ in self.named_parameters() if ".cls_pred." in name]

    def init_weights(self) -> None:
        for source in self.pretrained or ():
            with add_offline_hint_on_error():
                checkpoint = CheckpointLoader.load_checkpoint(source, map_location="cpu")
            self._load_pretrained_weights(rename_weights(checkpoint, source), source)

    def _load_pretrained_weights(self, weights: dict[str, Tensor], source: str) -> None:
        """Load the `weights` whose keys and shapes match. A backbone that `weights` includes must match completely."""
        state_dict = self.state_dict()
        matching = {
            key: value for key, value in weights.items() if key in state_dict and state_dict[key].shape == value.shape
        }
        for module_name in ("backbone", "motion_backbone"):
            prefix = f"{module_name}."
            if actual := {key: value for key, value in weights.items() if key.startswith(prefix)}:
                expected = {key: value for key, value in state_dict.items() if key.startswith(prefix)}
                check_weights_match(expected, actual, source, f"this model's {module_name}")
        self.load_state_dict(state_dict | matching)
        print_log(f"Loaded {len(matching)} of {len(weights)} weights from {source}", logger="current")

    def _extract_motion_features(self, clips: Tensor, share_stem: bool) -> list[Tensor]:
        """Run the 3D backbone. With `share_stem`, overlapping `clips` share the computation of the stem."""
        occurrences = find_first_occurrences(clips) if share_stem else []
        if any(frame_indices[0] != (clip_index, 0) for clip_index, frame_indices in enumerate(occurrences)):
            return self.motion_backbone.forward_stages(run_shared_stem(self.motion_backbone.stem, clips, occurrences))
        return self.motion_backbone(clips)

    def forward(self, inputs: Tensor, data_samples: list[ActionDataSample] | None = None, mode: str = "tensor") -> Any:
        height, width = (int(side) for side in inputs.shape[-2:])
        check_input_size(width, height)
        share_stem = mode == "predict" and not self.training
        motion = self._extract_motion_features(inputs, share_stem)[-1].mean(dim=2)
        output = self.head(self.neck(self.backbone(inputs[:, :, -1])), motion)
        if mode == "tensor":
            return output
        samples = data_samples or [ActionDataSample() for _ in inputs]
        if mode == "loss":
            return self.head.loss(output, [sample.gt_instances for sample in samples], height, width)
        if mode == "predict":
            arrays = {name: tensor.numpy(force=True) for name, tensor in output._asdict().items()}
            return [
                set_detections(sample, get_frame_outputs(arrays, index), self.selection, (width, height))
                for index, sample in enumerate(samples)
            ]
        raise ValueError(f"mode must be 'tensor', 'loss' or 'predict', got {mode!r}.")
