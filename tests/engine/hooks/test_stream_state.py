"""The state that streamed evaluation keeps between batches."""

import pytest
from model_builders import build_runner_with_data, load_frame_cache_config
from training_datasets import write_box_dataset

from mmedge.utils.errors import MMEdgeError


def test_stream_hook_rejects_out_of_order_frames(tmp_path):
    options = "test_dataloader.sampler.type=DefaultSampler", "test_dataloader.sampler.shuffle=True"
    config = load_frame_cache_config("resnet10_synth", *options)
    runner = build_runner_with_data(config, write_box_dataset(tmp_path, range(9)), tmp_path / "work")
    with pytest.raises(MMEdgeError, match="out of order"):
        runner.test()
