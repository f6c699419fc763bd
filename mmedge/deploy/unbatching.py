"""Rewrites an ONNX graph so that axis 0 of every tensor has size 1, because pnnx reserves that axis for the batch.

A step uses axis 0 for time and for the branches of the head. Each such tensor becomes a list of its rows.
Concatenation, slicing and padding along axis 0 then only rearrange the list, and other nodes are replicated per row.
"""

from itertools import chain, islice

import numpy as np
import onnx_ir as ir

from mmedge.runtime.backends.base import Shape
from mmedge.utils.errors import MMEdgeError
from mmedge.utils.onnx_editor import (
    ARITHMETIC_OPERATORS,
    RESHAPE_OPERATORS,
    GraphEditor,
    get_axes,
    get_constant,
    get_input,
    get_shape,
    is_constant,
)

_MAX_RANK = 5
_MAX_ROWS = 128


def remove_batch_axis(graph: bytes) -> bytes:
    """Return the rewritten graph. Its inputs and outputs keep their names, with their rows concatenated on axis 1."""
    editor = GraphEditor(graph)
    _check_tensor_shapes(editor.nodes)
    unbatcher = _Unbatcher(editor)
    for node in editor.nodes:
        unbatcher.rewrite_node(node)
    for index, output in enumerate(list(editor.graph.outputs)):
        editor.replace_output(index, editor.add_node("Identity", unbatcher.get_merged_tensor(output)))
    for value in chain(editor.graph.inputs, editor.graph.outputs):
        value.shape = ir.Shape(_get_merged_shape(value))
    return editor.serialize_model()


def _check_tensor_shapes(nodes: list[ir.Node]) -> None:
    for value in chain.from_iterable(node.outputs for node in nodes):
        shape = get_shape(value)
        if value.dtype == ir.DataType.FLOAT and not (1 < len(shape) <= _MAX_RANK and 0 < shape[0] <= _MAX_ROWS):
            raise MMEdgeError(
                f"ncnn needs tensors of rank 2 to {_MAX_RANK} with at most {_MAX_ROWS} rows, got shape {shape}. "
                "This is typical of transformers. Use another back end."
            )


def _get_merged_shape(value: ir.Value) -> Shape:
    """Return the shape of `value` with axis 0 merged into axis 1, which preserves the order of the elements."""
    row_count, channel_count, *other_sizes = get_shape(value)
    return (1, row_count * channel_count, *other_sizes)


class _Unbatcher:
    """Maps each original value to a list of rows, to one merged tensor, or to both, converting on demand."""

    def __init__(self, editor: GraphEditor) -> None:
        self._editor = editor
        self._rows: dict[ir.Value, list[ir.Value]] = {}
        self._merged = {value: value for value in editor.graph.inputs}

    def get_row_tensors(self, value: ir.Value) -> list[ir.Value]:
        if value not in self._rows:
            row_count, channel_count, *_ = get_shape(value)
            merged, sizes = self._merged[value], [channel_count] * row_count
            self._rows[value] = self._editor.add_split(merged, sizes, axis=1) if row_count > 1 else [merged]
        return self._rows[value]

    def get_merged_tensor(self, value: ir.Value) -> ir.Value:
        if value not in self._merged:
            rows = self._rows[value]
            self._merged[value] = self._editor.add_node("Concat", *rows, axis=1) if len(rows) > 1 else rows[0]
        return self._merged[value]

    def rewrite_node(self, node: ir.Node) -> None:
        editor, source, output = self._editor, get_input(node, 0), node.outputs[0]
        if get_axes(node) == [0]:
            self._rows.update(zip(node.outputs, self._rearrange_rows(node), strict=True))
        elif node.op_type in RESHAPE_OPERATORS:
            self._merged[output] = editor.add_reshape(self.get_merged_tensor(source), _get_merged_shape(output))
        elif node.op_type == "Transpose" and (permutation := node.attributes["perm"].as_ints())[0] != 0:
            unsqueezed = editor.add_reshape(self.get_merged_tensor(source), (1, *get_shape(source)))
            transposed = editor.add_node("Transpose", unsqueezed, perm=[0, *(axis + 1 for axis in permutation)])
            self._merged[output] = editor.add_reshape(transposed, _get_merged_shape(output))
        else:
            row_outputs = [self._add_node_for_row(node, index) for index in range(get_shape(output)[0])]
            self._rows.update(zip(node.outputs, map(list, zip(*row_outputs, strict=True)), strict=True))

    def _rearrange_rows(self, node: ir.Node) -> list[list[ir.Value]]:
        """Return the rows of each output of a Concat, Split, Slice or Pad node that operates on axis 0."""
        inputs = [value for value in node.inputs if value is not None]
        rows = self.get_row_tensors(inputs[0])
        if node.op_type == "Concat":
            return [[row for value in inputs for row in self.get_row_tensors(value)]]
        if node.op_type == "Split":
            remaining_rows = iter(rows)
            return [list(islice(remaining_rows, get_shape(output)[0])) for output in node.outputs]
        if node.op_type == "Slice":
            start_stop_step = (get_constant(value).item() for value in (*inputs[1:3], *inputs[4:]))
            return [rows[slice(*start_stop_step)]]
        pad_before, pad_after = get_constant(inputs[1]).reshape(2, -1)[:, 0]
        zero_row = self._editor.add_node("Mul", rows[0], self._editor.add_constant(np.float32(0)))
        return [[zero_row] * pad_before + rows + [zero_row] * pad_after]

    def _add_node_for_row(self, node: ir.Node, row_index: int) -> list[ir.Value]:
        """Add the nodes that compute row `row_index` of the outputs of `node`, and return those rows."""
        editor, output_shape = self._editor, get_shape(node.outputs[0])

        def get_operand(value: ir.Value) -> ir.Value:
            if not is_constant(value):
                rows = self.get_row_tensors(value)
                return rows[row_index % len(rows)]
            shape = get_shape(value)
            if node.op_type in ARITHMETIC_OPERATORS and len(shape) == len(output_shape) and shape[0] > 1:
                return editor.add_constant(get_constant(value)[row_index : row_index + 1])
            return value

        inputs = [None if value is None else get_operand(value) for value in node.inputs]
        # pnnx converts Neg and ReduceMax to layers that ncnn does not implement.
        if node.op_type == "Neg":
            return [editor.add_node("Mul", *inputs, editor.add_constant(np.float32(-1)))]
        if node.op_type == "ReduceMax" and list(node.attributes.get_ints("axes", ())) == [2, 3]:
            pooled = editor.add_node("MaxPool", *inputs, kernel_shape=get_shape(get_input(node, 0))[2:])
            return [editor.add_reshape(pooled, (1, *output_shape[1:]))]
        return editor.copy_node(node, inputs)
