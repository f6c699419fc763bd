"""The `custom_imports` target: patches the OpenMMLab packages, then registers mmedge's components."""

from importlib import import_module
from typing import Any

from mmengine.runner import CheckpointLoader

from mmedge.compat import checkpoints, mmaction_drn, mmcv_ops, pkgutil_loader
from mmedge.utils.errors import MMEdgeError
from mmedge.utils.resources import BUNDLED_WEIGHTS

pkgutil_loader.apply_patch()
mmaction_drn.apply_patch()
mmcv_ops.apply_patch()
checkpoints.apply_patch()


@CheckpointLoader.register_scheme("mmedge://")
def load_from_mmedge(name: str, map_location: Any = "cpu") -> dict[str, Any]:
    """Load the bundled checkpoint. MMEngine logs the text after `load_from_` as the name of the back end."""
    if name != "mmedge://bundled":
        raise MMEdgeError(f"The only checkpoint with the mmedge:// scheme is mmedge://bundled, got {name}.")
    return checkpoints.load_from_local(str(BUNDLED_WEIGHTS), map_location)


for _module_name in (
    "models.backbones.elan",
    "models.backbones.image",
    "models.backbones.motion",
    "models.backbones.resnext",
    "models.backbones.shufflenet",
    "models.necks.conv_lstm",
    "models.necks.pafpn",
    "models.heads.attention",
    "models.heads.classifiers",
    "models.heads.fusion",
    "models.recognizers.stream",
    "models.detectors.yowo_stream",
    "models.detectors.yowov2",
    "datasets.action_boxes",
    "datasets.action_videos",
    "datasets.samplers",
    "datasets.transforms.loading",
    "datasets.transforms.mosaic",
    "datasets.transforms.clip",
    "evaluation.metrics.action_video",
    "evaluation.metrics.action_box",
    "engine.optim_wrapper",
    "engine.hooks.class_names",
    "engine.hooks.output_check",
    "engine.hooks.resume",
    "engine.hooks.schedule",
    "engine.hooks.sampling",
    "engine.hooks.stream_state",
    "engine.hooks.data_check",
    "engine.hooks.visualization",
    "engine.hooks.feature_cache",
    "engine.runner",
):
    import_module(f"mmedge.{_module_name}")
