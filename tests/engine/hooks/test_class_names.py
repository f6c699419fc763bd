"""Consistency of the classes of the model, the datasets and the checkpoint."""

import pytest
from model_builders import build_runner_with_data, load_frame_cache_config
from training_datasets import write_box_dataset

from mmedge.models.checkpoints.loading import save_weights
from mmedge.utils.errors import MMEdgeError


def build_three_class_runner(directory, *options):
    config = load_frame_cache_config("resnet10_synth", *options)
    return build_runner_with_data(config, write_box_dataset(directory, range(9)), directory / "work")


def test_train_rejects_mismatched_class_count(tmp_path):
    with pytest.raises(MMEdgeError, match=r"Set model\.head\.num_classes=3"):
        build_three_class_runner(tmp_path, "model.head.num_classes=5").train()


def test_evaluation_rejects_checkpoint_with_other_classes(tmp_path):
    runner = build_three_class_runner(tmp_path, f"load_from={tmp_path / 'other.pth'}")
    save_weights(tmp_path / "other.pth", runner.model.state_dict(), ["x", "y", "z"])
    assert runner.train_dataloader  # a built training loop does not make the test a fine-tuning run
    with pytest.raises(MMEdgeError, match="trained on the classes"):
        runner.test()
