"""The temporal shift and its cache, in one layer and in complete backbones."""

import numpy as np
import pytest
import torch
from bundles import export_model
from hypothesis import given
from hypothesis import strategies as st
from model_builders import build_recognizer, load_frame_cache_config, to_clip_batch
from seeded import build_seeded_model

from mmedge.deploy.clip_format import ClipFormat
from mmedge.models.backbones.shift import Shift, TemporalShiftHook, use_state_context
from mmedge.models.streaming.state_context import StateContext
from mmedge.utils.errors import MMEdgeError

# Swin and ResNet-50 are the slowest. MobileViT also shifts transformer blocks.
BACKBONES = (
    "mobilenetv2",
    "mobilevit",
    pytest.param("resnet50", marks=pytest.mark.slow),
    pytest.param("swin_tiny", marks=pytest.mark.slow),
)
INPUT_SIZE = [96, 64]


@pytest.fixture(scope="module", params=BACKBONES)
def clip_pass(request):
    """A model, two videos, and the model's logits from one forward pass over both."""
    name = request.param
    config = load_frame_cache_config(f"{name}_ava", f"model.sampling.interval={2 if name == 'mobilenetv2' else 1}")
    size = [224, 224] if name == "swin_tiny" else INPUT_SIZE  # Swin's attention windows require a fixed input size
    frames = ClipFormat.from_config(config, size).generate_frames(24 if size == INPUT_SIZE else 6)
    videos = [frames, 255 - frames[::-1]]
    model = build_seeded_model(config, torch.cat([to_clip_batch(video[:4]) for video in videos]))
    with torch.no_grad():
        model.head.classifier.weight.normal_(std=model.backbone.out_channels**-0.5)  # for logits of magnitude 1
        logits, _ = model.step(torch.cat([to_clip_batch(video) for video in videos]), None, model.sampling.interval)
    return model, videos, logits


@torch.no_grad()
def test_step_equals_clip_pass_for_interleaved_streams(clip_pass):
    model, videos, expected_logits = clip_pass
    states = [None, None]
    for frame_index in range(len(videos[0])):
        for stream_index, video in enumerate(videos):
            frame = to_clip_batch(video[frame_index : frame_index + 1])
            logits, states[stream_index] = model.step(frame, states[stream_index], model.sampling.interval)
            np.testing.assert_allclose(logits[0, 0], expected_logits[stream_index, frame_index], atol=1e-4, rtol=0)


@torch.no_grad()
def test_one_way_shift_is_causal(clip_pass):
    model, videos, _ = clip_pass
    clip = to_clip_batch(videos[0][:4])
    original_logits = model(clip)
    clip[:, :, 2] = 255 - clip[:, :, 2]
    differences = (model(clip) - original_logits).abs().flatten(2).amax(dim=2)[0]
    assert differences[:2].tolist() == [0, 0] and differences[3] > 2e-3


@pytest.mark.parametrize(
    ("name", "tensor_count", "element_count"), [("mobilenetv2", 10, 27_048), ("resnet50", 16, 702_464)]
)
@torch.no_grad()
def test_state_size_equals_tsm_cache_size(name, tensor_count, element_count):
    _, state = build_recognizer(load_frame_cache_config(f"{name}_ava")).step(torch.zeros(1, 3, 1, 224, 224), None)
    assert len(state) == tensor_count
    assert sum(tensor.numel() for tensor in state.values()) == element_count


@given(
    st.lists(st.integers(1, 5), min_size=1, max_size=5), st.integers(1, 4), st.integers(1, 3), st.sampled_from([1, -1])
)
def test_hook_delays_second_fold_by_one_interval_for_any_chunking(chunk_lengths, interval, batch_size, axis):
    video = torch.rand(sum(chunk_lengths), batch_size, 16, 16)
    hook = TemporalShiftHook("block", axis, Shift())
    state, outputs = None, []
    for chunk in video.split(chunk_lengths):
        with use_state_context(context := StateContext(state, len(chunk), interval)):
            outputs.append(hook(None, (chunk.flatten(0, 1),)).unflatten(0, chunk.shape[:2]))
        state = context.next_state
    channel_axis = 2 if axis == 1 else 3
    delayed = video[(torch.arange(len(video)) - interval).clamp(min=0)]
    expected = video.clone()
    expected.narrow(channel_axis, 2, 2).copy_(delayed.narrow(channel_axis, 2, 2))
    assert torch.equal(torch.cat(outputs), expected)


@torch.no_grad()
def test_training_clip_is_shortest_that_reproduces_streamed_output():
    config = load_frame_cache_config("resnet10_synth")
    video = to_clip_batch(ClipFormat.from_config(config).generate_frames(20))
    model = build_seeded_model(config, video)
    transform_config = model.get_loading_transform_config(training=True)
    length = transform_config["lead_in"] + transform_config["clip_len"]
    streamed_logits = model(video)[:, -1]
    assert (model(video[:, :, -length:])[:, -1] - streamed_logits).abs().max() < 1e-6
    assert (model(video[:, :, -length + 1 :])[:, -1] - streamed_logits).abs().max() > 1e-6


def test_two_way_shift_is_not_causal_and_export_rejects_it(tmp_path):
    config = load_frame_cache_config("resnet10_synth", "model.backbone.shift.direction=two_way")
    config.test_dataloader.dataset.metainfo = dict(classes=list("abc"))
    video = to_clip_batch(ClipFormat.from_config(config).generate_frames(3))
    model = build_seeded_model(config, video)
    assert not torch.allclose(model(video)[:, 1], model(video[:, :, :2])[:, 1])
    assert model.get_loading_transform_config(training=False)["type"] == "LoadClip"
    with pytest.raises(MMEdgeError, match="reads the next frame"):
        export_model(config, model, tmp_path / "bundle")
    assert not (tmp_path / "bundle").exists()
