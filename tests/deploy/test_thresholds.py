import json
import shutil

import pytest
import torch
from commands import REPO, run_cli
from stored_runs import STORED_CHECKPOINT, STORED_CONFIG

from mmedge.compat.checkpoints import load_from_local
from mmedge.deploy.configs import read_config
from mmedge.deploy.step_graph import build_step_graph
from mmedge.deploy.thresholds import preserve_thresholds
from mmedge.formats.manifest import Manifest

THRESHOLDS = dict(sit=0.25, walk=0.75)


def copy_bundle_with_thresholds(source, directory):
    shutil.copytree(source, directory)
    Manifest.read(directory).write(directory, action_thresholds=THRESHOLDS)
    return directory


@pytest.mark.parametrize("family", ["dsconv_lstm", "frame_cache", "yowo_stream", "yowov2"])
def test_same_weights_keep_the_thresholds_of_a_stored_bundle_with_another_graph(family, tmp_path):
    directory = REPO / "tests/formats/v1" / family
    bundle = copy_bundle_with_thresholds(directory / "bundle", tmp_path / "bundle")
    graph = build_step_graph(read_config(directory / "config.py"), str(directory / "checkpoint.pth"), None)
    graph.build_manifest("another checksum").write(tmp_path)
    preserve_thresholds(graph, tmp_path, bundle)
    assert Manifest.read(tmp_path).action_thresholds == THRESHOLDS


def test_export_keeps_thresholds_for_the_same_weights_and_otherwise_backs_them_up(tmp_path, capsys):
    bundle = copy_bundle_with_thresholds(STORED_CONFIG.with_name("bundle"), tmp_path / "bundle")
    run_cli("export", STORED_CONFIG, STORED_CHECKPOINT, "--out", bundle, "--precision", "fp32")
    assert Manifest.read(bundle).action_thresholds == THRESHOLDS
    assert sorted(path.name for path in bundle.iterdir()) == ["manifest.json", "model.onnx", "recording.npz"]

    checkpoint = load_from_local(STORED_CHECKPOINT)
    *_, classifier_bias = checkpoint["state_dict"].values()
    classifier_bias += 0.001
    torch.save(checkpoint, tmp_path / "other.pth")
    (bundle / "thresholds.backup-1.json").write_text("an earlier backup")
    run_cli("export", STORED_CONFIG, tmp_path / "other.pth", "--out", bundle, "--precision", "fp32")
    assert Manifest.read(bundle).action_thresholds == {}
    assert str(bundle / "thresholds.backup-2.json") in capsys.readouterr().err
    assert json.loads((bundle / "thresholds.backup-2.json").read_text())["action_thresholds"] == THRESHOLDS
    assert (bundle / "thresholds.backup-1.json").read_text() == "an earlier backup"
