"""The PyTorch weights of the bundled model."""

import numpy as np
import torch
from commands import REPO, capture_cli_error
from mmaction.apis import init_recognizer
from model_builders import load_yowo_stream_config, to_clip_batch

from mmedge.formats.manifest import Manifest
from mmedge.formats.reference_run import ReferenceRun
from mmedge.utils.resources import BUNDLED_MODEL


@torch.no_grad()
def test_bundled_weights_reproduce_the_reference_run():
    model = init_recognizer(load_yowo_stream_config("small_bundled"), "mmedge://bundled", "cpu")
    reference_run = ReferenceRun.read(BUNDLED_MODEL)
    outputs, _ = model.step(to_clip_batch(reference_run.frames), None, model.sampling.interval)
    for name, tensor in outputs.items():
        actual = tensor[0, reference_run.checked_indices]
        np.testing.assert_allclose(actual, reference_run.outputs[name][:, 0], rtol=5e-3, atol=5e-3)
    assert Manifest.read(BUNDLED_MODEL).selection == model.selection


def test_export_rejects_an_unknown_mmedge_url(tmp_path):
    config = REPO / "configs/yowo_stream/yowo_stream_small_bundled.py"
    assert "mmedge://bundled" in capture_cli_error("export", config, "mmedge://other", "--out", tmp_path / "bundle")
