"""Quantizes the convolutions of a graph to int8, with the symmetric Q/DQ nodes that TensorRT accepts.

Those nodes allow one scale per activation tensor, but the channels of a mobile network differ a hundredfold in
magnitude. Each channel is therefore scaled to fill the int8 range first, and the weights apply the inverse scale.
ONNX Runtime's quantizer has no such step.
"""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import msgspec
import numpy as np
import onnx_ir as ir

from mmedge.formats.manifest import Manifest
from mmedge.runtime.backends.base import Graph
from mmedge.runtime.backends.candidates import BackendConfig
from mmedge.runtime.backends.onnxruntime import OnnxRuntimeEngine
from mmedge.runtime.backends.pool import EnginePool
from mmedge.runtime.inference.executor import StepExecutor
from mmedge.utils.onnx_editor import GraphEditor, get_constant, get_input, get_shape

_INT8_MAX = 127
_RGB_CHANNEL_COUNT = 3


class _ChannelStatistics(NamedTuple):
    max_magnitude: np.ndarray  # (C,)
    mean: np.ndarray  # (C,)


def _is_quantizable(node: ir.Node) -> bool:
    """Exclude convolutions on the input image, which would gain no speed and lose the lowest bit of each pixel."""
    return node.op_type == "Conv" and get_shape(get_input(node, 0))[1] > _RGB_CHANNEL_COUNT


def _calibrate_activations(
    graph: bytes, manifest: Manifest, videos: Iterable[Iterable[np.ndarray]]
) -> dict[str, _ChannelStatistics]:
    """Return the statistics of each quantizable convolution's input, by tensor name.

    Each video is streamed with its state, so that layers that read the state see realistic values.
    """
    editor = GraphEditor(graph)
    convolution_inputs = (get_input(node, 0) for node in editor.nodes if _is_quantizable(node))
    activations = {str(value.name): value for value in convolution_inputs}
    probe_shapes = {}
    for name, activation in activations.items():
        for reduction in ("Max", "Min", "Mean"):
            probe = editor.add_node(f"Reduce{reduction}", activation, axes=(0, 2, 3), keepdims=0)
            probe.name = probe_name = f"{name}:{reduction}"
            probe_shapes[probe_name] = get_shape(activation)[1:2]
            probe.dtype, probe.shape = ir.DataType.FLOAT, ir.Shape(probe_shapes[probe_name])
            editor.graph.outputs.append(probe)
    engines = EnginePool(OnnxRuntimeEngine, Graph([editor.serialize_model()], probe_shapes))
    probe_manifest = msgspec.structs.replace(manifest, outputs=probe_shapes)
    executor = StepExecutor(probe_manifest, engines, BackendConfig("onnxruntime", "fp32"))
    step_outputs = []
    for images in videos:
        state = executor.create_state()
        step_outputs += [executor.step(image, state) for image in images]

    def compute_statistics(name: str) -> _ChannelStatistics:
        maxima, minima, means = (
            np.stack([outputs[f"{name}:{reduction}"] for outputs in step_outputs])
            for reduction in ("Max", "Min", "Mean")
        )
        return _ChannelStatistics(np.maximum(maxima, -minima).max(axis=0), means.mean(axis=0))

    return {name: compute_statistics(name) for name in activations}


def quantize_int8(graph: bytes, manifest: Manifest, videos: Iterable[Iterable[np.ndarray]]) -> bytes:
    """Quantize `graph`, calibrating on `videos`, which yield one (H, W, 3) image of the input size per step."""
    statistics = _calibrate_activations(graph, manifest, videos)
    editor = GraphEditor(graph)

    @cache
    def quantize_activation(value: ir.Value) -> tuple[ir.Value, np.ndarray]:
        """Return `value` scaled and rounded to integers, and the scale of each channel."""
        magnitudes = statistics[str(value.name)].max_magnitude
        # A channel that is nearly zero on the calibration videos can be active on other videos.
        min_magnitude = max(np.median(magnitudes), magnitudes.max() / 100, 1e-6)
        channel_scales = np.maximum(magnitudes, min_magnitude) / np.float32(_INT8_MAX)
        scaled = editor.add_node("Mul", value, editor.add_constant(1 / channel_scales[None, :, None, None]))
        if (producer := value.producer()) is not None and producer.op_type == "Concat":
            # OpenVINO moves QuantizeLinear above a Concat and then computes wrong values. Max prevents the move.
            scaled = editor.add_node("Max", scaled, editor.add_constant(np.float32(-_INT8_MAX - 1)))
        scale, zero_point = editor.add_constant(np.float32(1)), editor.add_constant(np.int8(0))
        quantized = editor.add_node("QuantizeLinear", scaled, scale, zero_point)
        return editor.add_node("DequantizeLinear", quantized, scale, zero_point), channel_scales

    for node in filter(_is_quantizable, editor.nodes):
        source, weight = get_input(node, 0), get_constant(get_input(node, 1))
        activation, channel_scales = quantize_activation(source)
        group_count, filter_count = node.attributes.get_int("group", 1), len(weight)
        weight = weight * _broadcast_to_filters(channel_scales, group_count, filter_count)
        filter_scales = np.maximum(np.abs(weight).max(axis=(1, 2, 3), keepdims=True), 1e-12) / np.float32(_INT8_MAX)
        rounded_weight = np.round(weight / filter_scales)
        # The bias compensates for the shift in each output's mean that rounding the weights causes.
        means = _broadcast_to_filters(statistics[str(source.name)].mean / channel_scales, group_count, filter_count)
        bias = ((weight - rounded_weight * filter_scales) * means).sum(axis=(1, 2, 3))
        if node.inputs[2:]:
            bias += get_constant(get_input(node, 2))
        arrays = rounded_weight.astype(np.int8), filter_scales.ravel(), np.zeros(filter_count, np.int8)
        dequantized_weight = editor.add_node("DequantizeLinear", *map(editor.add_constant, arrays), axis=0)
        node.resize_inputs(3)
        for index, value in enumerate((activation, dequantized_weight, editor.add_constant(bias))):
            node.replace_input_with(index, value)
    return editor.serialize_model()


def _broadcast_to_filters(values: np.ndarray, group_count: int, filter_count: int) -> np.ndarray:
    """Arrange one value per input channel in the layout of a weight: (filters, channels per group, 1, 1)."""
    return values.reshape(group_count, -1).repeat(filter_count // group_count, axis=0)[..., None, None]
