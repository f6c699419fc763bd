import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from model_builders import load_yowov2_config
from seeded import build_seeded_model_from_frames

from mmedge.deploy.clip_format import ClipFormat
from mmedge.deploy.lowering.yowov2 import YOWOv2Stream
from mmedge.runtime.inference.state import StreamState


@settings(max_examples=8)
@given(st.integers(1, 21), st.booleans())
@torch.no_grad()
def test_stream_matches_original_model_for_any_clip_length(clip_length, decoupled):
    config = load_yowov2_config("nano_synth")
    config.model.head.decoupled = decoupled
    clip_format = ClipFormat(clip_length, 30, (64, 64))
    frames = clip_format.generate_frames(clip_length + 6)
    model = build_seeded_model_from_frames(config, clip_format, frames)
    stream = YOWOv2Stream(model, clip_length)
    _, initial_timeline = stream.step(torch.zeros(1, 3, 64, 64), None)
    state = StreamState(initial_timeline.links, initial_timeline.warmup_steps, torch.zeros)

    def run_step(frame, input_buffers, output_buffers):
        outputs, timeline = stream.step(frame, input_buffers)
        for name, buffer in output_buffers.items():
            buffer.copy_((timeline.next_state | dict(frame=frame))[name])
        return outputs

    for frame_index in range(len(frames)):
        clip = clip_format.extract_clip(frames, frame_index)
        for input_buffers, output_buffers, _ in state.advance():
            outputs = run_step(clip[:, :, -1], input_buffers, output_buffers)
        torch.testing.assert_close(outputs["cls"], model(clip).cls, atol=2e-3, rtol=0)
