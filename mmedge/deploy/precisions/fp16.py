"""Converts a graph to fp16 wherever that is numerically safe. Its inputs, outputs and state stay in fp32."""

from functools import cache

import numpy as np
import onnx_ir as ir

from mmedge.utils.onnx_editor import GraphEditor, get_constant, get_input, get_shape, is_constant

# These accumulate many values and can overflow in fp16: the head's Gram matrix, attention and layer normalization.
_FP32_ONLY_OPERATORS = {"MatMul", "Softmax", "ReduceMean", "Pow", "Exp", "Cast"}


def _has_trained_weights(node: ir.Node) -> bool:
    """Return whether `node` is a trained layer.

    Single-filter layers are excluded: the optical flow's grayscale convolution would lose small brightness changes.
    """
    if node.op_type not in ("Conv", "Gemm", "MatMul"):
        return False
    weight = get_input(node, 1)
    return is_constant(weight) and get_shape(weight)[0] > 1


def convert_to_fp16(graph: bytes) -> bytes:
    """Convert the trained layers of `graph`, and the nodes between them, to fp16.

    Nodes before the first trained layer or after the last, such as optical flow and box decoding, stay in fp32.
    """
    editor = GraphEditor(graph)
    upstream_values: set[ir.Value | None] = set()  # the values that a trained layer depends on
    for node in reversed(editor.nodes):
        if _has_trained_weights(node) or upstream_values.intersection(node.outputs):
            upstream_values.update(node.inputs)
    fp16_values: set[ir.Value] = set()  # the outputs of the converted nodes

    @cache
    def cast_to_fp16(value: ir.Value) -> ir.Value:
        if value in fp16_values or value.dtype != ir.DataType.FLOAT:
            return value
        if is_constant(value):
            return editor.add_constant(get_constant(value).astype(np.float16))
        return editor.add_node("Cast", value, to=ir.DataType.FLOAT16)

    @cache
    def cast_to_fp32(value: ir.Value) -> ir.Value:
        return editor.add_node("Cast", value, to=ir.DataType.FLOAT) if value in fp16_values else value

    for node in editor.nodes:
        is_between_layers = fp16_values.intersection(node.inputs) and upstream_values.intersection(node.outputs)
        use_fp16 = _has_trained_weights(node) or (is_between_layers and node.op_type not in _FP32_ONLY_OPERATORS)
        for index, value in enumerate(node.inputs):
            if value is not None:
                is_resize_parameter = node.op_type == "Resize" and index > 0  # `scales` must be fp32
                cast = cast_to_fp16 if use_fp16 and not is_resize_parameter else cast_to_fp32
                node.replace_input_with(index, cast(value))
        if use_fp16:
            fp16_values.update(node.outputs)
    for index, output in enumerate(list(editor.graph.outputs)):
        if output in fp16_values:
            editor.replace_output(index, cast_to_fp32(output))
    return editor.serialize_model()
