"""Time one result of the two-stage frame-cache pipeline against MMAction2's stock pipeline, on a 640x480 frame.

stock:  Faster R-CNN R50 at its config's size, then SlowOnly-R50 4x16 with a short side of 256, in PyTorch
mmedge: `push` with YOLOX-Nano on every frame and MobileNetV2, including resizing

Both are built from their configs, with seeded weights. The stock pipeline receives resized frames, and scores five
people.
"""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import mmaction
import mmdet
import numpy as np
import torch
from bundles import export_model, load_packaged_config
from mmaction.registry import MODELS
from mmaction.structures import ActionDataSample
from mmdet.structures import DetDataSample
from mmengine import Config
from mmengine.structures import InstanceData
from pictures import read_demo_frames
from seeded import build_seeded_model_from_clip, randomize_norm_layers
from tabulate import tabulate
from timing import build_backend_push_cases, measure_median_milliseconds, parse_options

from mmedge.deploy.clip_format import ClipFormat

_MMDET_CONFIGS = Path(str(mmdet.__file__)).parent / ".mim" / "configs"
_MMACTION_CONFIGS = Path(str(mmaction.__file__)).parent / ".mim" / "configs"
_FASTER_RCNN_CONFIG = _MMDET_CONFIGS / "faster_rcnn/faster-rcnn_r50_fpn_2x_coco.py"
_SLOWONLY_CONFIG = (
    _MMACTION_CONFIGS / "detection/slowonly/slowonly_kinetics400-pretrained-r50_8xb16-4x16x1-20e_ava21-rgb.py"
)
_YOLOX_CONFIG = _MMDET_CONFIGS / "yolox/yolox_nano_8xb8-300e_coco.py"
_SOURCE_SIZE = (640, 480)
_DETECTOR_INPUT_SIZE = (1067, 800)
_CLIP_INPUT_SIZE = (341, 256)


def _build_mmdet_model(config_path: Path, inputs: torch.Tensor) -> Any:
    """Build a model with random weights, and compute its batch norm statistics from `inputs`."""
    model = MODELS.build(dict(Config.fromfile(config_path).model, _scope_="mmdet"))
    randomize_norm_layers(model)
    for module in model.modules():  # ResNet.train() would leave batch norm in evaluation mode
        module.training = True
    model.extract_feat(inputs)
    return model.eval()


def _load_demo_tensor(size: tuple[int, int], frame_count: int) -> torch.Tensor:
    """Return the first frames of the demo clip as a (3, frame_count, H, W) tensor."""
    return torch.from_numpy(np.stack(read_demo_frames(size, frame_count))).permute(3, 0, 1, 2).contiguous()


def build_baseline_pipeline() -> Callable[[], object]:
    image = _load_demo_tensor(_DETECTOR_INPUT_SIZE, 1)[:, 0]
    clip = _load_demo_tensor(_CLIP_INPUT_SIZE, 4)
    detector = _build_mmdet_model(_FASTER_RCNN_CONFIG, image[None] / 64 - 2)
    classifier = _build_mmdet_model(_SLOWONLY_CONFIG, clip[None] / 64 - 2)
    boxes = torch.tensor([[40.0 * index, 50, 40 * index + 60, 200] for index in range(5)])
    image_info = dict(img_shape=_DETECTOR_INPUT_SIZE[::-1], ori_shape=_SOURCE_SIZE[::-1], scale_factor=(5 / 3, 5 / 3))
    clip_info = dict(img_shape=_CLIP_INPUT_SIZE[::-1])

    def run_pipeline() -> object:
        detector.test_step(dict(inputs=[image], data_samples=[DetDataSample(metainfo=image_info)]))
        sample = ActionDataSample(metainfo=clip_info, proposals=InstanceData(bboxes=boxes))
        return classifier.test_step(dict(inputs=[clip], data_samples=[sample]))

    return run_pipeline


def export_two_stage_bundle(size: list[int] | None, directory: Path) -> Path:
    detector = _build_mmdet_model(_YOLOX_CONFIG, _load_demo_tensor((416, 416), 2).transpose(0, 1).float())
    torch.save(dict(state_dict=detector.state_dict()), directory / "yolox.pth")
    config = load_packaged_config("frame_cache/tsm_mobilenetv2_ava.py")
    config.person_detector = dict(weights=str(directory / "yolox.pth"), config=str(_YOLOX_CONFIG), min_score=0.3)
    clip_format = ClipFormat.from_config(config, size)
    clip = clip_format.extract_clip(clip_format.generate_frames(clip_format.length), clip_format.length - 1)
    model = build_seeded_model_from_clip(config, clip)
    return export_model(config, model, directory / "bundle", "ncnn", size, ["bf16", "int8"])


@torch.no_grad()
def main() -> None:
    options = parse_options(__doc__, [], default_round_count=3)
    sizes = [options.size] if options.size else [[224, 224], [384, 288]]
    cases = {"stock": build_baseline_pipeline()}
    images = read_demo_frames(_SOURCE_SIZE, 20)
    for size in sizes:
        with tempfile.TemporaryDirectory() as directory:
            push_cases = build_backend_push_cases(export_two_stage_bundle(size, Path(directory)), images)
        cases |= {f"{size[0]}x{size[1]}|{backend_config}": case for backend_config, case in push_cases.items()}
    latencies = measure_median_milliseconds(cases, options.rounds)
    baseline_latency = latencies.pop("stock")
    headers = ["Classifier's size", "Run on", "Stock, ms", "`push`, ms", "Speed-up"]
    rows = [
        [*name.split("|"), f"{baseline_latency:.0f}", f"{latency:.1f}", f"{baseline_latency / latency:.0f}x"]
        for name, latency in latencies.items()
    ]
    print(tabulate(rows, headers, "pipe", stralign="right", colalign=["left"] * 2, disable_numparse=True))


if __name__ == "__main__":
    main()
