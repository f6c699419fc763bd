"""Compares the runtime's stream with evaluation in PyTorch, on a trained and exported model."""

import numpy as np
import pytest
import torch
from commands import CPU_BACKENDS
from mmaction.apis import init_recognizer
from mmaction.registry import DATASETS
from mmengine.dataset import pseudo_collate
from model_builders import load_yowov2_config
from pictures import read_video_frames

from mmedge.runtime import Model

FRAME_COUNT = 20


@pytest.fixture(scope="module")
def expected_instances(project, checkpoint):
    """The predictions of `test_step` on the first frames of the first test video."""
    config = load_yowov2_config("nano_synth")
    model = init_recognizer(config, str(checkpoint), "cpu")  # also sets the default registry scope
    dataset = DATASETS.build(dict(config.test_dataloader.dataset, data_root=str(project / "data/synth")))
    with torch.no_grad():
        return [model.test_step(pseudo_collate([dataset[index]]))[0].pred_instances for index in range(FRAME_COUNT)]


@pytest.mark.parametrize("backend", CPU_BACKENDS)
def test_stream_matches_test_step(backend, bundle, clip, expected_instances):
    stream = Model.load(bundle, backend, "fp32").stream()
    frames = read_video_frames(clip, FRAME_COUNT)
    for index, (frame, expected) in enumerate(zip(frames, expected_instances, strict=True)):
        detections = stream.push(frame, index / 30)
        assert len(detections)
        np.testing.assert_allclose(detections.boxes, expected.bboxes, atol=0.1)
        np.testing.assert_allclose(detections.scores, expected.scores, atol=1e-3)
