"""Exports a trained model with `mmedge export`, the deploy configs and mmdeploy's API."""

import json
import logging
import shutil
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import torch
from commands import CPU_BACKENDS, REPO, capture_cli_error, run_cli, run_subprocess
from mmdeploy.apis import build_task_processor, inference_model, torch2onnx
from mmdeploy.apis.utils import to_backend
from model_builders import SYNTH_CONFIG

from mmedge.compat.checkpoints import load_from_local
from mmedge.deploy.configs import read_config
from mmedge.deploy.export import export_bundle
from mmedge.deploy.lowering.timeline import DelayedValue, Timeline
from mmedge.formats.manifest import Manifest

# Apart from ncnn, the deploy configs repeat conversions that other tests cover.
DEPLOY_CONFIGS = [
    pytest.param(path, id=path.stem, marks=() if path.stem == "ncnn" else pytest.mark.slow)
    for path in sorted(REPO.glob("configs/deploy/*.py"))
]


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


@pytest.fixture
def bundle_copy(bundle, tmp_path):
    return shutil.copytree(bundle, tmp_path / "bundle")


def test_bundle_has_three_files_without_pickles_or_local_paths(bundle, project):
    files = read_files(bundle)
    assert sorted(files) == ["manifest.json", "model.onnx", "recording.npz"]
    assert not any(str(project).encode() in data or str(REPO).encode() in data for data in files.values())
    manifest = json.loads(files["manifest.json"])
    assert (manifest["classes"], manifest["input_size"], manifest["fps"]) == (["dance", "jump", "stand"], [96, 64], 30)
    assert all(array.dtype != object for array in np.load(bundle / "recording.npz").values())


@pytest.mark.parametrize("backend", CPU_BACKENDS)
def test_verify_accepts_valid_bundle_and_rejects_wrong_state_delay(bundle_copy, backend, capsys):
    run_cli("verify", bundle_copy, "--backend", backend, "--precision", "fp32")
    assert f"OK: {backend} in fp32" in capsys.readouterr().out
    manifest = json.loads((bundle_copy / "manifest.json").read_text())
    for link in manifest["state"]:
        link["delay"] += 1
    (bundle_copy / "manifest.json").write_text(json.dumps(manifest))
    assert "differs from PyTorch" in capture_cli_error("verify", bundle_copy, "--backend", backend)


@pytest.mark.parametrize("name", ["manifest.json", "model.onnx", "recording.npz"])
def test_verify_reports_missing_or_truncated_file(bundle_copy, name):
    (bundle_copy / name).write_bytes((bundle_copy / name).read_bytes()[:300])
    assert name in capture_cli_error("verify", bundle_copy)
    (bundle_copy / name).unlink()
    assert name in capture_cli_error("verify", bundle_copy)


def test_export_keeps_previous_bundle_if_verification_fails(bundle_copy, checkpoint, monkeypatch):
    original_files = read_files(bundle_copy)

    def get_reversed_frames(self, count):
        return [DelayedValue(0, lag) for lag in range(count)]

    monkeypatch.setattr(Timeline, "get_latest_frames", get_reversed_frames)
    assert "differs from PyTorch" in capture_cli_error("export", SYNTH_CONFIG, checkpoint, "--out", bundle_copy)
    assert read_files(bundle_copy) == original_files


def test_export_reports_invalid_arguments_and_writes_nothing(checkpoint, tmp_path):
    def capture_export_error(*arguments):
        return capture_cli_error("export", *arguments, "--out", tmp_path / "out")

    weights = load_from_local(checkpoint)
    weights["state_dict"]["head.levels.0.conf_pred.bias"].fill_(torch.nan)
    torch.save(weights, tmp_path / "nan.pth")
    assert "NaN" in capture_export_error(SYNTH_CONFIG, tmp_path / "nan.pth")
    assert "does not fit" in capture_export_error(REPO / "configs/yowov2/yowov2_nano_ava.py", checkpoint)
    assert "not a config file" in capture_export_error(checkpoint, SYNTH_CONFIG)
    assert "no back end 'coreml'" in capture_export_error(SYNTH_CONFIG, checkpoint, "--backend", "coreml")
    assert "'int4' is not supported" in capture_export_error(SYNTH_CONFIG, checkpoint, "--precision", "int4")
    (tmp_path / "model.onnx").write_text("an unrelated file")
    assert "would be overwritten" in capture_cli_error("export", SYNTH_CONFIG, checkpoint, "--out", tmp_path)
    assert sorted(read_files(tmp_path)) == ["model.onnx", "nan.pth"]


def test_mmdeploy_inference_on_bundle_matches_pytorch(bundle, checkpoint, clip):
    configs = read_config(SYNTH_CONFIG), read_config(REPO / "configs/deploy/onnxruntime.py")
    task = build_task_processor(*configs, "cpu")
    with torch.no_grad():
        (expected,) = task.build_pytorch_model(str(checkpoint)).test_step(task.create_input(str(clip))[0])
    (actual,) = inference_model(*configs, [str(bundle / "model.onnx")], str(clip), "cpu")
    assert len(expected.pred_instances)
    np.testing.assert_allclose(actual.pred_instances.bboxes, expected.pred_instances.bboxes, atol=0.1)
    np.testing.assert_allclose(actual.pred_instances.scores, expected.pred_instances.scores, atol=1e-3)


@pytest.mark.parametrize("path", DEPLOY_CONFIGS)
def test_deploy_config_exports_graphs_that_its_name_specifies(path, checkpoint, clip, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # a directory without the dataset
    export_bundle(read_config(path), read_config(Path(SYNTH_CONFIG.name)), str(checkpoint), tmp_path, clip)
    files = Manifest.read(tmp_path).checksums
    for keyword, name in dict(ncnn="model.ncnn.bin", tensorrt="model.fp16.onnx", int8="model.int8.onnx").items():
        assert (keyword in path.stem) == (name in files)


def test_mmdeploy_api_converts_checkpoint_to_verified_bundle(checkpoint, clip, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    deploy_config, directory = read_config(REPO / "configs/deploy/tensorrt.py"), str(tmp_path / "bundle")
    with caplog.at_level(logging.INFO, "mmedge"):
        torch2onnx(str(clip), directory, "end2end.onnx", deploy_config, str(SYNTH_CONFIG), str(checkpoint), "cuda")
    (graph_path,) = to_backend("tensorrt", [f"{directory}/end2end.onnx"], directory, deploy_config)
    assert Path(graph_path).read_bytes() == Path(directory, "end2end.onnx").read_bytes()
    assert str(clip) in caplog.text
    assert ("TensorRT-RTX built an engine" in caplog.text) == bool(find_spec("tensorrt_rtx"))
    run_cli("verify", directory, "--backend", "onnxruntime", "--precision", "fp16")


def test_export_works_without_mmdeploy(checkpoint, tmp_path):
    script = "import sys; sys.modules['mmdeploy'] = None; from mmedge.cli.main import main; main(sys.argv[1:])"
    arguments = "export", SYNTH_CONFIG, checkpoint, "--out", "out", "--precision", "fp32"
    run_subprocess("python", "-c", script, *arguments, cwd=tmp_path)
    assert Manifest.read(tmp_path / "out").classes == ["dance", "jump", "stand"]
