"""Loads the stored checkpoints and configs of every format version.

tests/formats/test_versions.py covers the samples that need no torch. Never regenerate the samples.
"""

import numpy as np
import pytest
import torch
from commands import REPO, capture_cli_error
from mmaction.apis import init_recognizer
from model_builders import build_runner_with_data

from mmedge.compat.checkpoints import load_from_local
from mmedge.deploy.clip_format import ClipFormat
from mmedge.deploy.configs import read_config
from mmedge.deploy.step_graph import get_graph_class
from mmedge.formats.reference_run import ReferenceRun
from mmedge.formats.versions import CHECKPOINT_VERSION_KEY, FORMAT_VERSIONS

SAMPLES = REPO / "tests/formats"
MODEL_DIRECTORIES = sorted(path.parent for path in SAMPLES.glob("v*/*/checkpoint.pth"))


@pytest.mark.parametrize("directory", MODEL_DIRECTORIES, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_stored_checkpoint_reproduces_its_reference_run(directory):
    config = read_config(directory / "config.py")
    reference_run = ReferenceRun.read(directory / "bundle")
    model = init_recognizer(config, str(directory / "checkpoint.pth"), "cpu")
    graph = get_graph_class(model)(model, ClipFormat.from_config(config), [])
    outputs = graph.record_reference_run(reference_run.frames).outputs
    assert outputs.keys() == reference_run.outputs.keys()
    for name, array in outputs.items():
        np.testing.assert_allclose(array, reference_run.outputs[name], rtol=1e-3, atol=1e-3)


def test_training_resumes_from_a_stored_checkpoint_and_writes_the_format_version(tmp_path):
    directory = SAMPLES / "v1/frame_cache"
    settings = {"train_cfg.max_iters": 3, "resume": True, "load_from": str(directory / "checkpoint.pth")}
    build_runner_with_data(read_config(directory / "config.py"), SAMPLES / "v1/dataset", tmp_path, **settings).train()
    metadata = load_from_local(tmp_path / "iter_3.pth")["meta"]
    assert metadata[CHECKPOINT_VERSION_KEY] == FORMAT_VERSIONS["checkpoint"]
    assert metadata["dataset_meta"]["classes"] == ["sit", "walk"]


@pytest.mark.parametrize("dataset", sorted(SAMPLES.glob("v*/dataset")), ids=lambda path: path.parent.name)
def test_stored_dataset_config_resolves_its_data_root(dataset):
    assert read_config(dataset / "config.py").train_dataloader.dataset.data_root == str(dataset)


def test_export_rejects_a_newer_checkpoint_version_with_an_upgrade_hint(tmp_path):
    path = tmp_path / "checkpoint.pth"
    torch.save(dict(meta={CHECKPOINT_VERSION_KEY: FORMAT_VERSIONS["checkpoint"] + 1}), path)
    message = capture_cli_error("export", SAMPLES / "v1/frame_cache/config.py", path, "--out", tmp_path / "out")
    assert "newer than this mmedge reads. Upgrade mmedge." in message
