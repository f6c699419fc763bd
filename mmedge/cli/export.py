"""`mmedge export`: runs the export of `tools/deploy.py` with the packaged deploy config of a back end."""

from pathlib import Path

from mmedge.deploy.configs import read_config
from mmedge.deploy.export import export_bundle
from mmedge.runtime.backends import check_backend_name, get_unavailable_reason
from mmedge.utils.resources import PACKAGED_CONFIGS


def main(
    *,
    config: Path,
    checkpoint: str,
    out: Path,
    backend: str,
    precision: str,
    video: Path | None,
    cfg_options: list[str],
    detector: str | None,
    detector_config: str | None,
    detect_every: int | None,
    overwrite: bool,
) -> None:
    if backend == "auto":
        backend = next(name for name in ("tensorrt", "openvino", "onnxruntime") if get_unavailable_reason(name) is None)
    deploy_cfg = read_config(PACKAGED_CONFIGS / "deploy" / f"{check_backend_name(backend)}.py")
    if precision != "auto":
        deploy_cfg.backend_config.precisions = precision.replace(",", " ").split()
    model_cfg = read_config(config, cfg_options)
    detector_options = dict(weights=detector, config=detector_config, every=detect_every)
    overrides = {f"person_detector.{key}": value for key, value in detector_options.items() if value is not None}
    model_cfg.merge_from_dict(overrides)
    export_bundle(deploy_cfg, model_cfg, checkpoint, out, video, overwrite=overwrite)
