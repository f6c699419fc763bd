import pytest
import torch
from commands import REPO
from mmaction.registry import MODELS
from mmaction.structures import ActionDataSample
from mmengine import Config
from mmengine.structures import InstanceData
from model_builders import YOWOV2_VARIANTS, build_recognizer, load_yowov2_config

from mmedge.deploy.clip_format import ClipFormat
from mmedge.utils.errors import MMEdgeError

PARAMETER_COUNTS = {  # with 24 and with 80 classes
    "nano": (3_521_393, 3_532_313),
    "tiny": (10_879_149, 10_890_069),
    "medium": (52_025_581, 52_047_253),
    "large": (109_663_421, 109_706_597),
}


def build_sample(boxes=(), class_indices=()):
    labels = torch.eye(3)[list(class_indices)]
    return ActionDataSample(gt_instances=InstanceData(bboxes=torch.tensor(boxes).reshape(-1, 4), labels=labels))


@pytest.mark.parametrize("variant", YOWOV2_VARIANTS)
def test_parameter_count_equals_reference_implementation(variant):
    for dataset_name, expected_count in zip(("ucf24", "ava"), PARAMETER_COUNTS[variant], strict=True):
        with torch.device("meta"):
            model = MODELS.build(load_yowov2_config(f"{variant}_{dataset_name}").model)
        assert sum(parameter.numel() for parameter in model.parameters()) == expected_count


@pytest.mark.parametrize("path", sorted((REPO / "configs/yowov2").glob("*.py")), ids=lambda path: path.stem)
def test_config_uses_same_clip_format_for_training_and_testing(path):
    config = Config.fromfile(path)
    clip_format = ClipFormat.from_config(config)
    transforms = {transform.type: transform for transform in config.train_dataloader.dataset.pipeline}
    assert (transforms["LoadClip"].clip_len, transforms["LoadClip"].fps) == (clip_format.length, clip_format.fps)
    assert tuple(transforms["StretchClip"].size) == clip_format.size
    assert (clip_format.length == 32) == path.stem.endswith("_k32")
    assert config.val_dataloader in (None, config.test_dataloader)
    if metainfo := config.test_dataloader.dataset.get("metainfo"):
        assert len(metainfo.classes) == config.model.head.num_classes


@pytest.mark.parametrize("decoupled", [True, False])
@pytest.mark.parametrize(
    "other_sample", [build_sample(), build_sample([[5.0, 5, 40, 60]], [1])], ids=["no boxes", "some boxes"]
)
def test_loss_treats_frame_without_boxes_as_negative(other_sample, decoupled):
    config = load_yowov2_config("nano_synth")
    config.model.head.decoupled = decoupled
    model = build_recognizer(config).train()
    losses = model(torch.rand(2, 3, 8, 64, 96) * 255, [build_sample(), other_sample], mode="loss")
    sum(losses.values()).backward()
    has_boxes = bool(len(other_sample.gt_instances))
    assert losses["loss_conf"] > 0 and (losses["loss_box"] > 0) == has_boxes
    # Distributed training deadlocks if a parameter has no gradient.
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())
    if not has_boxes:
        assert all(level.conf_pred.bias.grad > 0 for level in model.head.levels)


@pytest.mark.parametrize("mode", ["per_person", "per_class"])
@torch.no_grad()
def test_predict_returns_boxes_in_source_pixels_for_small_rectangular_input(mode):
    config = load_yowov2_config("nano_synth")
    config.model.test_cfg = dict(mode=mode)
    model = build_recognizer(config)
    for level in model.head.levels:
        for predictor in (level.conf_pred, level.cls_pred, level.reg_pred):
            predictor.weight.zero_()
        level.reg_pred.bias.zero_()
        level.conf_pred.bias.fill_(-20)
    coarsest_level = model.head.levels[2]
    coarsest_level.conf_pred.bias.fill_(5)
    coarsest_level.cls_pred.bias.copy_(torch.tensor([-20, 5, -20]))

    sample = ActionDataSample(metainfo=dict(ori_shape=(100, 900)))
    instances = model(torch.rand(1, 3, 8, 64, 96), [sample], mode="predict")[0].pred_instances
    expected_boxes = [[300 * x, 50 * y, 300 * (x + 1), 50 * (y + 1)] for x in range(3) for y in range(2)]
    assert sorted(instances.bboxes.round().tolist()) == expected_boxes
    assert instances.scores.argmax(dim=1).tolist() == [1] * 6


def test_forward_rejects_size_that_is_not_multiple_of_32():
    with pytest.raises(MMEdgeError, match=r"100x64.*multiple of 32"):
        build_recognizer(load_yowov2_config("nano_synth"))(torch.rand(1, 3, 8, 64, 100))
