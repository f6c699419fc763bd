"""Compares every model family, on every back end and precision, with the PyTorch model."""

import shutil
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from bundles import export_model
from model_builders import (
    YOWOV2_VARIANTS,
    load_frame_cache_config,
    load_lstm_config,
    load_yowo_stream_config,
    load_yowov2_config,
    to_clip_batch,
)
from seeded import build_seeded_model, build_seeded_model_from_frames
from video_files import write_video

from mmedge.deploy.clip_format import ClipFormat
from mmedge.deploy.ncnn import convert_to_ncnn
from mmedge.runtime import Model
from mmedge.runtime.backends import BACKEND_PRECISIONS, get_unavailable_reason
from mmedge.runtime.backends.batching import build_batched_graph
from mmedge.utils.errors import MMEdgeError

BACKEND_CONFIGS = [(backend, name) for backend, precisions in BACKEND_PRECISIONS.items() for name in precisions]
HAS_GPU = get_unavailable_reason("tensorrt") is None
RECURRENT_OPTIONS = "model.recurrent.type=ConvLSTM", "model.recurrent.hidden_channels=16"
LSTM_OPTIONS = (
    "model.head.num_classes=3",
    "test_dataloader.dataset.metainfo.classes=[a,b,c]",
    "model.sampling.clip_len=6",
)
LIGHT_LSTM_ARGUMENTS = "dsconv_lstm_mobilenetv2_weizmann", *LSTM_OPTIONS, "model.backbone.frozen=False"
FRAME_CACHE_OPTIONS = "model.backbone.shift.ratio=0.25", "model.sampling.interval=2", "model.neck.num_layers=2"
FAMILIES = {
    **{f"yowov2_{size}": (load_yowov2_config, f"{size}_ava") for size in YOWOV2_VARIANTS},
    "yowov2_nano_224": (load_yowov2_config, "nano_ava"),
    "yowov2_nano_k32": (load_yowov2_config, "nano_ucf24_k32"),
    "cache_mobilenetv2": (load_frame_cache_config, "mobilenetv2_ava", "model.sampling.interval=2"),
    **{
        f"cache_{name}": (load_frame_cache_config, f"{name}_ava", "model.sampling.interval=1")
        for name in ("resnet50", "swin_tiny", "mobilevit")
    },
    "lstm_light": (load_lstm_config, *LIGHT_LSTM_ARGUMENTS),
    "lstm_full_kernels": (load_lstm_config, "conv_lstm_vgg16_ucf11", *LSTM_OPTIONS, "model.neck.hidden_channels=16"),
    "lstm_with_a_frame_cache": (load_lstm_config, *LIGHT_LSTM_ARGUMENTS, *FRAME_CACHE_OPTIONS),
    "stream_small": (load_yowo_stream_config, "small_jhmdb"),
    "stream_medium": (load_yowo_stream_config, "medium_jhmdb", *RECURRENT_OPTIONS),
}
DEFAULT_FAMILIES = {"yowov2_nano", "cache_mobilenetv2", "cache_mobilevit", "lstm_with_a_frame_cache", "stream_small"}
TRANSFORMER_FAMILIES = {"cache_swin_tiny", "cache_mobilevit"}
FAMILIES_WITHOUT_NCNN = TRANSFORMER_FAMILIES | {"yowov2_medium", "yowov2_large"}
# The maximum error of a value, by the prefix of the family's name.
FP32_TOLERANCES = dict(yowov2=dict(atol=2e-3, rtol=0), stream=dict(atol=1e-3, rtol=1e-3), other=dict(atol=1e-4, rtol=0))
# The maximum RMS error, relative to the output's standard deviation. Seeded weights amplify rounding errors far more
# than trained weights, whose accuracy is tested separately.
REDUCED_PRECISION_TOLERANCES = dict(fp16=0.04, bf16=0.3, int8=0.5)


@torch.no_grad()
def run_sliding_window_model(config, clip_format):
    frames = clip_format.generate_frames(3 * clip_format.length)
    model = build_seeded_model_from_frames(config, clip_format, frames)
    results = [model(clip_format.extract_clip(frames, last_index))._asdict() for last_index in range(len(frames))]
    # The outputs must depend on the window's oldest frame, or the comparison could not detect an error in it.
    modified_clip = clip_format.extract_clip(frames, len(frames) - 1)
    modified_clip[:, :, 0] = 255 - modified_clip[:, :, 0]
    assert (model(modified_clip).cls - results[-1]["cls"]).abs().max() > 0.01
    return model, [frames], {name: torch.cat([result[name] for result in results])[None] for name in results[0]}


@torch.no_grad()
def run_stateful_model(config, clip_format):
    frames = clip_format.generate_frames(6 if clip_format.size[0] == 224 else 27)
    videos = [frames, 255 - frames[::-1]]
    batch = torch.cat([to_clip_batch(video) for video in videos])
    model = build_seeded_model(config, batch[:, :, :4])
    if classifier := getattr(model.head, "classifier", None):
        classifier.weight.normal_(std=1 if model.neck else classifier.in_features**-0.5)  # logits of magnitude ~1
    expected, _ = model.step_clips(batch, None, model.sampling.interval)
    assert (expected["cls"][0] - expected["cls"][1]).abs().max() > 0.01
    return model, videos, expected


@pytest.fixture(
    scope="module",
    params=[pytest.param(name, marks=[pytest.mark.slow] * (name not in DEFAULT_FAMILIES)) for name in FAMILIES],
)
def family(request, tmp_path_factory):
    """A family's bundle with every graph, its input videos, and PyTorch's (videos, frames, ...) outputs."""
    name, directory = request.param, tmp_path_factory.mktemp(request.param)
    load_config, *arguments = FAMILIES[name]
    config = load_config(*arguments)
    size = [224, 224] if name in ("cache_swin_tiny", "yowov2_nano_224") else [96, 64]  # Swin has a fixed size
    is_sliding_window = load_config is load_yowov2_config
    run_model = run_sliding_window_model if is_sliding_window else run_stateful_model
    model, videos, expected = run_model(config, ClipFormat.from_config(config, size))
    calibration_video = write_video(directory / "video.mp4", np.concatenate(videos)[:: 3 if is_sliding_window else 1])
    backend = "onnxruntime" if name in FAMILIES_WITHOUT_NCNN else "ncnn"
    precisions = ["fp16", "bf16", "int8"]
    bundle = export_model(config, model, directory / "bundle", backend, size, precisions, calibration_video)
    yield SimpleNamespace(name=name, bundle=bundle, videos=videos, expected=expected)
    shutil.rmtree(directory)


@pytest.mark.parametrize(
    ("backend", "precision"), [pair for pair in BACKEND_CONFIGS if pair[0] != "tensorrt" or HAS_GPU]
)
def test_interleaved_streams_match_pytorch(family, backend, precision):
    if reason := get_unavailable_reason(backend, precision):
        pytest.skip(reason)
    if backend == "ncnn" and family.name in FAMILIES_WITHOUT_NCNN:
        with pytest.raises(MMEdgeError, match=r"transformers|no graph for ncnn"):
            if family.name in TRANSFORMER_FAMILIES:
                convert_to_ncnn(family.bundle)
            else:
                Model.load(family.bundle, "ncnn")
        return
    model = Model.load(family.bundle, backend, precision)
    states = [model.executor.create_state() for _ in family.videos]
    steps = [list(map(model.executor.step, frames, states)) for frames in zip(*family.videos, strict=True)]
    for name, expected in family.expected.items():
        actual = np.array([[outputs[name][0] for outputs in step] for step in steps]).swapaxes(0, 1)
        if precision == "fp32":
            prefix = family.name.split("_")[0]
            tolerances = FP32_TOLERANCES.get(prefix, FP32_TOLERANCES["other"])
            if (prefix, name) == ("yowov2", "box"):
                tolerances = dict(atol=0.1, rtol=0)  # in pixels
            np.testing.assert_allclose(actual, expected, **tolerances)
        else:
            error = np.sqrt(np.mean((actual - expected.numpy()) ** 2)) / expected.numpy().std()
            assert 0 < error < REDUCED_PRECISION_TOLERANCES[precision]


@pytest.mark.skipif(not find_spec("tensorrt_rtx"), reason="tensorrt-rtx has no build for this platform")
@pytest.mark.parametrize(
    ("filename", "batch_size"),
    [pytest.param("model.onnx", 1, marks=pytest.mark.slow), ("model.fp16.onnx", 3), ("model.int8.onnx", 1)],
)
def test_tensorrt_builds_each_graph(family, filename, batch_size):
    from mmedge.runtime.backends.tensorrt_plans import build_plan

    graph = (family.bundle / filename).read_bytes()
    assert len(build_plan(build_batched_graph(graph, batch_size) if batch_size > 1 else graph)) > 10_000


def test_batched_graph_matches_separate_runs(family):
    graph = (family.bundle / "model.onnx").read_bytes()
    session = onnxruntime.InferenceSession(graph)
    batched_session = onnxruntime.InferenceSession(build_batched_graph(graph, 3))
    rng = np.random.default_rng(0)
    feeds = [{port.name: 4 * rng.random(port.shape, np.float32) for port in session.get_inputs()} for _ in range(3)]
    actual = batched_session.run(None, {name: np.concatenate([feed[name] for feed in feeds]) for name in feeds[0]})
    for array, *expected_parts in zip(actual, *(session.run(None, feed) for feed in feeds), strict=True):
        np.testing.assert_allclose(array, np.concatenate(expected_parts), rtol=1e-3, atol=1e-3)


def test_graphs_use_2d_kernels_and_shrink_with_precision(family):
    fp32, fp16, int8 = (onnx.load(family.bundle / f"model{suffix}.onnx").graph for suffix in ("", ".fp16", ".int8"))
    assert {len(field.ints) for node in fp32.node for field in node.attribute if field.name == "kernel_shape"} == {2}
    assert fp16.ByteSize() < 0.6 * fp32.ByteSize()
    # Only convolutions are quantized.
    assert int8.ByteSize() < 0.5 * fp32.ByteSize() or family.name in TRANSFORMER_FAMILIES
