"""`mmedge convert` on TSM checkpoints."""

import pytest
import torch
import torchvision
from commands import capture_cli_error, run_cli
from mmaction.registry import MODELS
from model_builders import build_recognizer, load_frame_cache_config
from seeded import randomize_norm_layers

from mmedge.compat.checkpoints import load_from_local
from mmedge.models.streaming.state_context import StateContext
from mmedge.utils.errors import MMEdgeError

# MMAction2 pads the ends of a clip differently, so they must be outside the middle frame's receptive field.
FRAME_COUNT = 35
MMACTION2_BACKBONES = {"mobilenetv2": dict(type="MobileNetV2TSM"), "resnet50": dict(type="ResNetTSM", depth=50)}


def calibrate_batch_norm(network, frames):
    """Randomize the batch norm layers of `network`, set their statistics from `frames`, and return `network`."""
    torch.manual_seed(0)
    randomize_norm_layers(network)
    network.train()
    network(frames)
    network.eval()
    return network


def load_pretrained_backbone(name, checkpoint_path, *options):
    model = build_recognizer(load_frame_cache_config(f"{name}_ucf101", f"model.pretrained={checkpoint_path}", *options))
    model.init_weights()
    return model.backbone


def denormalize_frames(backbone, frames):
    return frames * backbone.std + backbone.mean


@pytest.mark.parametrize("name", ["mobilenetv2", pytest.param("resnet50", marks=pytest.mark.slow)])
@torch.no_grad()
def test_converted_mmaction2_checkpoint_reproduces_mmaction2_features(name, tmp_path):
    frames = torch.randn(FRAME_COUNT, 3, 32, 32, generator=torch.Generator().manual_seed(0))
    reference_backbone = MODELS.build(dict(MMACTION2_BACKBONES[name], num_segments=FRAME_COUNT, pretrained2d=False))
    calibrate_batch_norm(reference_backbone, frames)
    expected = reference_backbone(frames)[FRAME_COUNT // 2]
    weights = {f"backbone.{key}": value for key, value in reference_backbone.state_dict().items()}
    weights |= {"cls_head.fc_cls.weight": torch.rand(400, len(expected)), "cls_head.fc_cls.bias": torch.rand(400)}
    torch.save(dict(state_dict=weights), tmp_path / "original.pth")
    run_cli("convert", tmp_path / "original.pth", tmp_path / "converted.pth")

    backbone = load_pretrained_backbone(name, tmp_path / "converted.pth", "model.backbone.shift.direction=two_way")
    actual = backbone(denormalize_frames(backbone, frames), StateContext(None, FRAME_COUNT))[FRAME_COUNT // 2]
    torch.testing.assert_close(actual, expected, atol=1e-3, rtol=1e-3)
    model = build_recognizer(load_frame_cache_config(f"{name}_ucf101", "model.head.num_classes=400"))
    model.load_state_dict(load_from_local(tmp_path / "converted.pth")["state_dict"])
    assert torch.equal(model.head.classifier.bias, weights["cls_head.fc_cls.bias"])


@torch.no_grad()
def test_init_weights_loads_unconverted_checkpoint_of_tsm_authors(tmp_path):
    frames = torch.randn(4, 3, 32, 32, generator=torch.Generator().manual_seed(0))
    network = calibrate_batch_norm(torchvision.models.mobilenet_v2().features, frames)
    weights = {"module.new_fc.weight": torch.rand(400, 1280), "module.new_fc.bias": torch.rand(400)}
    for key, value in network.state_dict().items():
        is_shifted = getattr(network[int(key.split(".")[0])], "use_res_connect", False)
        key = key.replace("conv.0.0.", "conv.0.net.") if is_shifted else key
        weights[f"module.base_model.features.{key}"] = value
    torch.save(dict(state_dict=weights), tmp_path / "original.pth")
    backbone = load_pretrained_backbone("mobilenetv2", tmp_path / "original.pth", "model.backbone.shift=None")
    actual = backbone(denormalize_frames(backbone, frames), StateContext(None, 4))
    torch.testing.assert_close(actual, network(frames), atol=1e-3, rtol=1e-3)

    with pytest.raises(MMEdgeError, match="does not fit resnet50"):
        load_pretrained_backbone("resnet50", tmp_path / "original.pth")
    torch.save(dict(list(weights.items())[:-3]), tmp_path / "truncated.pth")
    message = capture_cli_error("convert", tmp_path / "truncated.pth", tmp_path / "out.pth")
    assert "not one of mobilenetv2" in message
    assert not (tmp_path / "out.pth").exists()


def test_convert_replaces_only_own_output_unless_overwrite(tmp_path):
    backbone = MODELS.build(dict(MMACTION2_BACKBONES["mobilenetv2"], pretrained2d=False))
    weights = {f"backbone.{key}": value for key, value in backbone.state_dict().items()}
    weights |= {"cls_head.fc_cls.weight": torch.zeros(4, 1280), "cls_head.fc_cls.bias": torch.zeros(4)}
    torch.save(dict(state_dict=weights), tmp_path / "original.pth")
    arguments = "convert", tmp_path / "original.pth", (destination := tmp_path / "converted.pth")
    run_cli(*arguments)
    converted_content = destination.read_bytes()
    run_cli(*arguments)
    torch.save(load_from_local(destination), tmp_path / "trained.pth")
    for content in ((tmp_path / "trained.pth").read_bytes(), b"text"):
        destination.write_bytes(content)
        assert "--overwrite" in capture_cli_error(*arguments)
        assert destination.read_bytes() == content
    run_cli(*arguments, "--overwrite")
    assert destination.read_bytes() == converted_content
