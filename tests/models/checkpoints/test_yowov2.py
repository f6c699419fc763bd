"""Converts seeded weights with `mmedge convert`, and compares the outputs with the reference implementation's."""

import argparse
import runpy

import numpy as np
import pytest
import torch
from commands import SHARED_DIRECTORY, capture_cli_error, requires_shared_data, run_cli
from mmaction.apis import init_recognizer
from mmaction.structures import ActionDataSample
from mmengine.structures import InstanceData
from model_builders import build_recognizer, load_yowov2_config

pytestmark = requires_shared_data


def load_reference_case(name):
    """Return the weights, the input clip and the reference outputs of the config `name`."""
    return runpy.run_path(SHARED_DIRECTORY / "yowov2/golden.py")["load_case"](SHARED_DIRECTORY / f"yowov2/{name}.npz")


def select_weights(weights, prefix, new_prefix=""):
    """Return the `weights` whose keys start with `prefix`, with `new_prefix` replacing it."""
    return {new_prefix + key.removeprefix(prefix): value for key, value in weights.items() if key.startswith(prefix)}


@pytest.mark.parametrize(
    "name",
    [
        "nano_ava",
        "tiny_ucf24",
        pytest.param("nano_ucf24", marks=pytest.mark.slow),
        pytest.param("medium_ava", marks=pytest.mark.slow),
        pytest.param("large_ucf24", marks=pytest.mark.slow),
    ],
)
@torch.no_grad()
def test_converted_model_matches_reference_outputs_detections_and_losses(name, tmp_path):
    weights, clip, expected = load_reference_case(name)
    torch.save({"model": weights, "epoch": 0, "args": argparse.Namespace()}, tmp_path / "original.pth")
    run_cli("convert", tmp_path / "original.pth", tmp_path / "converted.pth")
    config = load_yowov2_config(name)
    config.merge_from_dict({"model.test_cfg.apply_top_k": True})  # the reference detections use the authors' selection
    model = init_recognizer(config, str(tmp_path / "converted.pth"), "cpu")

    tolerances = dict(conf=2e-3, cls=2e-3, box=0.1)
    for actual, (key, tolerance) in zip(model(clip, mode="tensor"), tolerances.items(), strict=True):
        np.testing.assert_allclose(actual[0], expected[key], atol=tolerance, rtol=0)

    instances = model(clip, mode="predict")[0].pred_instances
    boxes, confidences = instances.bboxes / 224, instances.confidences
    if name.endswith("ava"):
        detections = np.column_stack([boxes, confidences, instances.scores**2 / confidences[:, None]])
    else:
        detections = np.column_stack([boxes, *instances.scores.max(dim=1)])
    distances = np.abs(detections[:, None] - expected["detections"]).max(axis=2)
    assert len(detections) == len(expected["detections"])
    assert max(distances.min(axis=0).max(), distances.min(axis=1).max()) < 1e-3

    gt_instances = InstanceData(bboxes=torch.tensor(expected["gt_boxes"]), labels=torch.tensor(expected["gt_labels"]))
    losses = model(clip, [ActionDataSample(gt_instances=gt_instances)], mode="loss")
    np.testing.assert_allclose(list(losses.values()), expected["losses"] * [1, 1, 5], rtol=1e-3)
    for path in tmp_path.iterdir():
        path.unlink()  # the checkpoints of the large variant take a gigabyte


def test_init_weights_loads_original_and_converted_backbone_checkpoints(tmp_path):
    weights = load_reference_case("nano_ava")[0]
    detector_weights = select_weights(weights, "backbone_2d.backbone.")
    detector_weights["obj_preds.0.bias"] = torch.zeros(1)
    kinetics_weights = select_weights(weights, "backbone_3d.backbone.", "module.")
    kinetics_weights["module.classifier.1.bias"] = torch.zeros(600)
    torch.save({"model": detector_weights}, tmp_path / "coco.pth")
    torch.save({"state_dict": kinetics_weights}, tmp_path / "kinetics.pth")
    torch.save({"model": weights}, tmp_path / "complete.pth")
    for name in ("coco", "kinetics", "complete"):
        run_cli("convert", tmp_path / f"{name}.pth", tmp_path / f"{name}_converted.pth")

    expected = torch.load(tmp_path / "complete_converted.pth")["state_dict"]
    for suffix in ("", "_converted"):
        config = load_yowov2_config("nano_ava")
        config.model.pretrained = [str(tmp_path / f"{name}{suffix}.pth") for name in ("coco", "kinetics")]
        model = build_recognizer(config)
        model.init_weights()
        actual = {key: value for key, value in model.state_dict().items() if "head" not in key or "decouplers" in key}
        assert all(torch.equal(value, expected[key]) for key, value in actual.items())


def test_convert_rejects_checkpoint_with_missing_weight(tmp_path):
    weights = load_reference_case("nano_ava")[0]
    del weights["conf_preds.2.bias"]
    torch.save({"model": weights}, tmp_path / "original.pth")
    message = capture_cli_error("convert", tmp_path / "original.pth", tmp_path / "converted.pth")
    assert "yowov2_nano" in message and "conf_pred.bias" in message
    assert not (tmp_path / "converted.pth").exists()
