"""Converts a single-stream ONNX graph to a graph that processes a batch of streams.

Axis 0 of every tensor holds the rows of the first stream, then those of the second, and so on. A step already uses
that axis for time and for the branches of the head. A node that mixes rows is therefore replicated for each stream,
and every other node runs once.
"""

from itertools import chain

import onnx_ir as ir

from mmedge.utils.onnx_editor import (
    ARITHMETIC_OPERATORS,
    RESHAPE_OPERATORS,
    GraphEditor,
    get_axes,
    get_input,
    get_shape,
)

# These process each row of their first input independently. Their other inputs are weights or parameters.
_ROW_WISE_OPS = {"Conv", "Gemm", "BatchNormalization", "MaxPool", "AveragePool", "GlobalAveragePool", "Clip"}
_ROW_WISE_OPS |= {"QuantizeLinear", "DequantizeLinear"}
_BROADCASTING_OPS = ARITHMETIC_OPERATORS | {"MatMul"}
_BROADCASTING_OPS |= {"Relu", "LeakyRelu", "Sigmoid", "HardSigmoid", "Tanh", "Exp", "Erf", "Sqrt", "Neg", "Cast"}


def build_batched_graph(graph: bytes, stream_count: int) -> bytes | None:
    """Return `graph` batched for `stream_count` streams.

    Return None if a tensor has an unknown shape, which can happen in a third-party person detector.
    """
    editor = GraphEditor(graph)
    batched_values = set(editor.graph.inputs)  # the inputs, and every value that depends on them
    for node in editor.nodes:
        if batched_values.intersection(node.inputs):
            batched_values.update(node.outputs)
    if not all(shape and all(shape) for shape in map(get_shape, batched_values)):
        return None

    for node in reversed(editor.nodes):  # in this order, a node's inputs have not been replaced yet
        if node.outputs[0] not in batched_values or _is_row_independent(node, batched_values):
            continue
        if node.op_type in RESHAPE_OPERATORS:
            outputs = [editor.add_reshape(get_input(node, 0), _get_batched_shape(node.outputs[0], stream_count))]
        else:
            outputs = _replicate_node_per_stream(editor, node, batched_values, stream_count)
        editor.replace_node(node, outputs)
    for value in chain(editor.graph.inputs, editor.graph.outputs):
        value.shape = ir.Shape(_get_batched_shape(value, stream_count))
    return editor.serialize_model()


def _get_batched_shape(value: ir.Value, stream_count: int) -> tuple[int, ...]:
    row_count, *row_shape = get_shape(value)
    return (stream_count * row_count, *row_shape)


def _is_row_independent(node: ir.Node, batched_values: set[ir.Value]) -> bool:
    """Return whether `node` computes the correct result for a batch without any change."""
    output_shape = get_shape(node.outputs[0])
    operands = [value for value in node.inputs if value is not None]

    def is_batch_aligned(value: ir.Value) -> bool:
        shape = get_shape(value)
        if value in batched_values:
            return len(shape) == len(output_shape) and shape[0] == output_shape[0]
        return value.shape is not None and (len(shape) < len(output_shape) or shape[0] == 1)

    if node.op_type in _BROADCASTING_OPS:
        return all(map(is_batch_aligned, operands)) and (node.op_type != "MatMul" or len(output_shape) > 2)
    if node.op_type == "Concat":
        return get_axes(node) != [0] and batched_values.issuperset(operands)
    if batched_values.intersection(operands[1:]):
        return False
    if (axes := get_axes(node)) is not None:
        return 0 not in axes
    if node.op_type == "Resize":
        return len(node.inputs) == 3  # it has `scales`, not the fourth input `sizes`
    if node.op_type == "Transpose":
        return node.attributes.get_ints("perm", [1])[0] == 0
    return node.op_type in _ROW_WISE_OPS and not node.attributes.get_int("transA")


def _replicate_node_per_stream(
    editor: GraphEditor, node: ir.Node, batched_values: set[ir.Value], stream_count: int
) -> list[ir.Value]:
    """Add one copy of `node` for each stream, and return the concatenated outputs of the copies."""
    split_inputs = [
        editor.add_split(value, [get_shape(value)[0]] * stream_count, axis=0)
        if value is not None and value in batched_values
        else [value] * stream_count
        for value in node.inputs
    ]
    stream_outputs = [editor.copy_node(node, inputs) for inputs in zip(*split_inputs, strict=True)]
    return [editor.add_node("Concat", *parts, axis=0) for parts in zip(*stream_outputs, strict=True)]
