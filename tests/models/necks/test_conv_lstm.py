"""ConvLSTM and AttentionHead, compared with the paper's equations and run as streams."""

import numpy as np
import pytest
import torch
from bundles import export_model
from commands import REPO
from hypothesis import given, settings
from hypothesis import strategies as st
from mmaction.registry import MODELS
from model_builders import build_recognizer, load_lstm_config

from mmedge.deploy.clip_format import ClipFormat
from mmedge.models.streaming.state_context import StateContext
from mmedge.runtime import Model
from mmedge.utils.errors import MMEdgeError

CONFIG_NAME = "dsconv_lstm_mobilenetv2_weizmann"
TINY_MODEL_OPTIONS = (
    "model.backbone.name=resnet10t",
    "model.backbone.stop_before=layer2",
    "model.backbone.options.stem_width=8",
    "model.backbone.options.channels=(8,8,8,8)",
    "model.backbone.options.zero_init_last=False",
    "model.neck.hidden_channels=8",
    "model.head.num_classes=3",
    "test_dataloader.dataset.metainfo.classes=[a,b,c]",
)


def build_neck_and_head(in_channels, hidden_channels, **options):
    torch.manual_seed(0)
    neck = MODELS.build(dict(type="ConvLSTM", in_channels=in_channels, hidden_channels=hidden_channels, **options))
    head = MODELS.build(dict(type="AttentionHead", in_channels=hidden_channels, num_classes=3))
    for weight in (*neck.parameters(), *head.parameters()):
        weight.data.normal_(std=0.5)
    return neck.double().eval().requires_grad_(False), head.double().eval().requires_grad_(False)


def compute_reference_conv(module, x, gate):
    """Evaluate equations 1 to 4 for one gate on the (C, H, W) array `x`, one position at a time."""
    _, height, width = x.shape
    padded = np.pad(x, ((0, 0), (1, 1), (1, 1)))
    is_separable = hasattr(module, "depthwise")
    weights = np.split((module.pointwise if is_separable else module).weight.numpy(), 4)[gate]
    result = np.zeros((len(weights), height, width))
    for i, j in np.ndindex(height, width):
        patch = padded[:, i : i + 3, j : j + 3]
        if is_separable:
            filters = module.depthwise.weight.numpy()[:, 0]
            patch = np.array([(kernel * patch[m % len(x)]).sum() for m, kernel in enumerate(filters)])[:, None, None]
        result[:, i, j] = [(kernel * patch).sum() for kernel in weights]
    return result


def compute_reference_hidden_states(layer, xs):
    """Yield the hidden state of equations 5 to 10 for each of `xs`, in the paper's notation."""
    biases = np.split(getattr(layer.from_input, "pointwise", layer.from_input).bias.numpy()[:, None, None], 4)
    h = c = np.zeros((layer.hidden_channels, *xs[0].shape[1:]))
    for x in xs:
        preactivations = [
            compute_reference_conv(layer.from_input, x, gate)
            + compute_reference_conv(layer.from_hidden, h, gate)
            + bias
            for gate, bias in enumerate(biases)
        ]
        i, f, o = (1 / (1 + np.exp(-value)) for value in preactivations[:3])
        c = f * c + i * np.tanh(preactivations[3])
        h = o * np.tanh(c)
        yield h


def compute_reference_logits(head, hidden_states):
    """Apply the max-pool, equations 11 to 13 in the paper's notation, and the classifier."""
    w_u, b_u, w_l = (weight.numpy() for weight in head.score.parameters())
    o = [h.max(axis=(1, 2)) for h in hidden_states]
    u = [np.tanh(w_u @ o_t + b_u) for o_t in o]
    alpha = [np.exp(w_l[0] @ u_t) / sum(np.exp(w_l[0] @ u_i) for u_i in u) for u_t in u]
    pooled = sum(alpha_t * o_t for alpha_t, o_t in zip(alpha, o, strict=True))
    return head.classifier.weight.numpy() @ pooled + head.classifier.bias.numpy()


@pytest.mark.parametrize(("multiplier", "layer_count"), [(None, 1), (1, 1), (3, 1), (2, 2)])
def test_clip_output_equals_paper_equations(multiplier, layer_count):
    neck, head = build_neck_and_head(3, 4, depth_multiplier=multiplier, num_layers=layer_count)
    clip = torch.randn(6, 3, 3, 4, dtype=torch.double)
    context = StateContext(None, 6, window_length=6)
    expected = list(clip.numpy())
    for layer in neck.layers:
        expected = list(compute_reference_hidden_states(layer, expected))
    np.testing.assert_allclose(hidden := neck(clip, context), expected, atol=1e-9)
    expected_logits = [compute_reference_logits(head, expected[: index + 1]) for index in range(6)]
    np.testing.assert_allclose(head(hidden, context), expected_logits, atol=1e-9)


def test_long_stream_resets_cell_and_slides_attention_window():
    neck, head = build_neck_and_head(3, 4)
    video = torch.randn(11, 3, 2, 2, dtype=torch.double)
    context = StateContext(None, 11, window_length=4)
    hidden_states = []
    for chunk in video.split(4):
        hidden_states += compute_reference_hidden_states(neck.layers[0], list(chunk.numpy()))
    expected = [compute_reference_logits(head, hidden_states[max(index - 3, 0) : index + 1]) for index in range(11)]
    np.testing.assert_allclose(head(neck(video, context), context), expected, atol=1e-9)


@settings(max_examples=30)
@given(st.lists(st.integers(1, 6), min_size=1, max_size=4), st.integers(1, 3), st.integers(1, 3), st.integers(1, 5))
def test_output_is_independent_of_chunking_and_batching(chunk_lengths, interval, batch_size, window_length):
    neck, head = build_neck_and_head(2, 3, num_layers=2)
    videos = torch.randn(sum(chunk_lengths), batch_size, 2, 2, 2, dtype=torch.double)
    state, outputs = None, []
    for chunk in videos.split(chunk_lengths):
        context = StateContext(state, len(chunk), interval, window_length)
        outputs.append(head(neck(chunk.flatten(0, 1), context), context).unflatten(0, chunk.shape[:2]))
        state = context.next_state
    for phase, index in np.ndindex(min(interval, len(videos)), batch_size):
        video = videos[phase::interval, index]
        context = StateContext(None, len(video), window_length=window_length)
        np.testing.assert_allclose(torch.cat(outputs)[phase::interval, index], head(neck(video, context), context))


@pytest.mark.parametrize(
    ("name", "expected_count"), [("conv_lstm_vgg16_ucf11", 57_687_051), ("dsconv_lstm_vgg19_olympic", 19_984_912)]
)
def test_parameter_count_equals_paper(name, expected_count):
    with torch.device("meta"):
        model = MODELS.build(load_lstm_config(name).model)
    # The paper's count omits the attention's bias and scoring vector.
    trainable_count = sum(parameter.numel() for parameter in model.parameters() if parameter.requires_grad)
    assert trainable_count == expected_count + 2048


@pytest.mark.parametrize("path", sorted((REPO / "configs/dsconv_lstm").glob("*.py")), ids=lambda path: path.stem)
def test_config_matches_its_file_name(path):
    config = load_lstm_config(path.stem)
    cell_type, *_, backbone_name, dataset_name = path.stem.split("_")
    assert config.model.backbone.name.startswith(backbone_name)
    assert (config.model.neck.depth_multiplier is None) == (cell_type == "conv")
    assert config.model.head.num_classes == dict(ucf11=11, olympic=16, weizmann=10)[dataset_name]
    loaders = config.train_dataloader, config.val_dataloader, config.test_dataloader
    datasets = [loader.dataset for loader in loaders if loader]
    assert {dataset.data_root for dataset in datasets} == {f"data/{dataset_name}"}
    assert len({dataset.split for dataset in datasets}) == len(datasets)
    assert ClipFormat.from_config(config) == ClipFormat(40, config.model.sampling.fps, (224, 224))


@pytest.mark.parametrize("frame_count", [2_000, pytest.param(100_000, marks=pytest.mark.slow)])
def test_exported_cell_state_stays_bounded_with_saturated_gates(frame_count, tmp_path):
    options = "model.backbone.stop_before=layer1", "model.neck.hidden_channels=2"
    config = load_lstm_config(CONFIG_NAME, *TINY_MODEL_OPTIONS, *options)
    model = build_recognizer(config)
    model.neck.layers[0].from_input.pointwise.bias.data.fill_(50)  # every gate is 1, so the cell grows by 1 per step
    executor = Model.load(export_model(config, model, tmp_path / "bundle", size=[32, 32]), "onnxruntime").executor
    state = executor.create_state()
    frames = ClipFormat.from_config(config, [32, 32]).generate_frames(40)
    for index in range(frame_count):
        logits = executor.step(frames[index % 40], state)["cls"]
    buffers = {name: buffer.numpy() for name, buffer in state.advance()[0].reads.items()}
    assert np.isfinite(logits).all() and all(np.isfinite(buffer).all() for buffer in buffers.values())
    assert buffers["lstm0.cell"].max() == pytest.approx(40)


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("model.neck.kernel_size=2", "kernel_size must be odd, got 2"),
        ("model.neck.depth_multiplier=0", "depth_multiplier must be a positive integer, got 0"),
        ("model.backbone.stop_before=layer9", "no such module"),
        ("model.backbone.stop_before=conv1", "removes every layer"),
        ("model.sampling.speeds=[]", "model.sampling is not valid"),
    ],
)
def test_build_rejects_invalid_setting(option, message):
    with pytest.raises(MMEdgeError, match=message):
        build_recognizer(load_lstm_config(CONFIG_NAME, *TINY_MODEL_OPTIONS, option))
