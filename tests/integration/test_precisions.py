"""Exports a trained model in lower precisions, and checks the calibration and the recorded accuracy loss."""

import re

import numpy as np
import pytest
from commands import capture_cli_error, run_cli
from model_builders import SYNTH_CONFIG

from mmedge.formats.manifest import Manifest
from mmedge.runtime import Model
from mmedge.utils.onnx_editor import GraphEditor, get_constant


def test_export_calibrates_on_training_data_and_records_accuracy_loss(
    project, checkpoint, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(project)
    run_cli("export", SYNTH_CONFIG, checkpoint, "--out", tmp_path, "--precision", "FP16, int8")
    fp32_map, fp16_map, int8_map = map(
        float, re.findall(r"([\d.]+) in (?:fp32|fp16|int8)[,.]", capsys.readouterr().err)
    )
    losses = {precision: metadata.cost for precision, metadata in Manifest.read(tmp_path).precisions.items()}
    assert losses == pytest.approx(dict(fp16=fp32_map - fp16_map, int8=fp32_map - int8_map), abs=0.11)
    assert fp32_map > 80 and abs(losses["fp16"]) < 1 and abs(losses["int8"]) < 5

    # TensorRT accepts only symmetric int8, and no quantized bias.
    nodes = GraphEditor((tmp_path / "model.int8.onnx").read_bytes()).nodes
    zero_points = [get_constant(node.inputs[2]) for node in nodes if node.op_type.endswith("uantizeLinear")]
    assert len(zero_points) > 100 and all(array.dtype == np.int8 and not array.any() for array in zero_points)

    run_cli("export", SYNTH_CONFIG, checkpoint, "--out", tmp_path, "--precision", "fp32")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["manifest.json", "model.onnx", "recording.npz"]
    assert "Export it again with --precision int8" in capture_cli_error("verify", tmp_path, "--precision", "int8")
    assert "Export it again with --backend ncnn" in capture_cli_error("verify", tmp_path, "--backend", "ncnn")


def test_int8_without_dataset_requires_video_and_is_not_auto_selected(checkpoint, clip, tmp_path, capsys):
    bundle = tmp_path / "out"
    overrides = [f"{split}_dataloader.dataset.data_root={tmp_path}" for split in ("train", "val")]
    command = "export", SYNTH_CONFIG, checkpoint, "--out", bundle, "--precision", "int8", "--cfg-options", *overrides
    assert "int8 calibration requires the training data or --video" in capture_cli_error(*command)
    assert not bundle.exists()
    run_cli(*command, "--video", clip)
    assert "`auto` will not select int8, because its accuracy loss is unknown" in capsys.readouterr().err
    assert Model.load(bundle).precision == "fp32"
    assert Model.load(bundle, precision="int8").precision == "int8"
