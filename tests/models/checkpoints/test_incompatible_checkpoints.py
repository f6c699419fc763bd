"""The errors for checkpoints that cannot be loaded into a model or converted."""

import pytest
import torch
from commands import capture_cli_error
from mmaction.apis import init_recognizer
from model_builders import build_recognizer, load_yowov2_config

from mmedge.utils.errors import MMEdgeError


@pytest.mark.parametrize(
    ("modify_weights", "message"),
    [
        (lambda weights: weights.pop("neck.reduce5.conv.weight"), r"missing \(first: neck.reduce5.conv.weight"),
        (lambda weights: weights.update(extra=torch.zeros(1)), r"not in the model \(first: extra"),
        (lambda weights: weights.update({"backbone.stem.bn.bias": torch.zeros(5)}), r"is \(5,\) where .* \(24,\)"),
        (lambda weights: weights.update({"head.levels.0.cls_pred.bias": torch.zeros(9)}), "number of classes"),
        (lambda weights: (weights.clear(), weights.update(other=torch.zeros(1))), "mmedge convert"),
    ],
)
def test_init_recognizer_reports_mismatched_weights(modify_weights, message, tmp_path):
    weights = build_recognizer(load_yowov2_config("nano_synth")).state_dict()
    modify_weights(weights)
    torch.save(dict(state_dict=weights), tmp_path / "a.pth")
    with pytest.raises(MMEdgeError, match=message):
        init_recognizer(load_yowov2_config("nano_synth"), str(tmp_path / "a.pth"), "cpu")


def test_convert_reports_invalid_input(tmp_path):
    (tmp_path / "text.pth").write_text("not weights")
    torch.save({"fc.weight": torch.zeros(2, 2)}, tmp_path / "other.pth")
    errors = {"absent.pth": "No such file", "text.pth": "not a PyTorch checkpoint", "other.pth": "not a YOWOv2 model"}
    for filename, message in errors.items():
        assert message in capture_cli_error("convert", tmp_path / filename, tmp_path / "out.pth")
    assert "already an input" in capture_cli_error("convert", tmp_path / "other.pth", tmp_path / "other.pth")
    assert not (tmp_path / "out.pth").exists()
