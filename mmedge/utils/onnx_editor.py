"""In-place editing of ONNX graphs with static shapes. Only export and TensorRT batching import this module."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir
from onnx_ir.passes import common as passes

RESHAPE_OPERATORS = ("Reshape", "Flatten", "Squeeze", "Unsqueeze")
ARITHMETIC_OPERATORS = {"Add", "Sub", "Mul", "Div", "Pow", "Max", "Min"}  # elementwise, with broadcasting


def get_input(node: ir.Node, index: int) -> ir.Value:
    """Return the input at `index`, which must not be an omitted optional input."""
    value = node.inputs[index]
    assert value is not None
    return value


def get_shape(value: ir.Value) -> tuple[int, ...]:
    """Return the shape of `value`, with 0 for a dynamic dimension. The shape is empty if the rank is unknown."""
    return tuple(size if isinstance(size, int) else 0 for size in value.shape or ())


def is_constant(value: ir.Value) -> bool:
    return ir.convenience.get_const_tensor(value) is not None


def get_constant(value: ir.Value) -> np.ndarray:
    """Return the array of an initializer or of a Constant node's output."""
    tensor = ir.convenience.get_const_tensor(value)
    if tensor is None:
        raise ValueError(f"The tensor {value.name!r} is not a constant.")
    return tensor.numpy()


def get_axes(node: ir.Node) -> list[int] | None:
    """Return the sorted axes of a Concat, Split, Softmax, Slice or Pad node, or None for any other operator."""
    if node.op_type in ("Concat", "Split", "Softmax"):
        axes = [node.attributes.get_int("axis", -1 if node.op_type == "Softmax" else 0)]
    elif node.op_type == "Slice" and node.inputs[3:]:
        axes = get_constant(get_input(node, 3)).tolist()
    elif node.op_type == "Slice":
        axes = list(range(len(get_constant(get_input(node, 1)))))
    elif node.op_type == "Pad":
        axes = np.flatnonzero(get_constant(get_input(node, 1))).tolist()
    else:
        return None
    rank = len(get_shape(get_input(node, 0)))
    return sorted({axis % rank for axis in axes})


class GraphEditor:
    """Edits a serialized ONNX model through onnx-ir.

    `nodes` lists the original nodes. Their values keep the shapes and types that were inferred before any edit.
    Nodes can be added in any order, because `serialize_model` sorts the graph and removes what is unused.
    """

    def __init__(self, model: bytes) -> None:
        self._model = ir.serde.deserialize_model(onnx.shape_inference.infer_shapes(model, data_prop=True))
        self.graph = self._model.graph
        self.nodes = list(self.graph)

    def add_node(self, operator: str, *inputs: ir.Value | None, **attributes: Any) -> ir.Value:
        """Add a node with one output, and return that output."""
        return ir.node(operator, inputs, attributes, graph=self.graph).outputs[0]

    def add_constant(self, array: Any) -> ir.Value:
        return self.add_node("Constant", value=ir.tensor(np.asarray(array)))

    def add_split(self, value: ir.Value, sizes: Sequence[int], axis: int) -> list[ir.Value]:
        inputs = [value, self.add_constant(sizes)]
        return list(ir.node("Split", inputs, {"axis": axis}, num_outputs=len(sizes), graph=self.graph).outputs)

    def add_reshape(self, value: ir.Value, shape: Sequence[int]) -> ir.Value:
        return self.add_node("Reshape", value, self.add_constant(shape))

    def copy_node(self, node: ir.Node, inputs: Sequence[ir.Value | None]) -> list[ir.Value]:
        """Add a copy of `node` that reads `inputs`, and return the outputs of the copy."""
        attributes = node.attributes.values()
        copy = ir.Node(node.domain, node.op_type, inputs, attributes, num_outputs=len(node.outputs), graph=self.graph)
        return list(copy.outputs)

    def replace_node(self, node: ir.Node, outputs: Sequence[ir.Value]) -> None:
        """Remove `node`. `outputs` take over the names, shapes and consumers of its outputs."""
        ir.convenience.replace_nodes_and_values(self.graph, node, [node], [], node.outputs, outputs)

    def replace_output(self, index: int, value: ir.Value) -> None:
        """Make `value` the graph output at `index`, with the name, type and shape of the previous output."""
        previous = self.graph.outputs[index]
        value.name, previous.name = previous.name, value.name
        value.type, value.shape = previous.type, previous.shape
        self.graph.outputs[index] = value

    def serialize_model(self) -> bytes:
        """Return the edited model, without unused nodes, initializers and operator sets."""
        ir.passes.Sequential(
            passes.TopologicalSortPass(),
            passes.LiftConstantsToInitializersPass(lift_all_constants=True, size_limit=0),
            passes.RemoveUnusedNodesPass(),
            passes.RemoveUnusedOpsetsPass(),
            passes.ClearMetadataAndDocStringPass(),  # a traced node's docstring can contain source paths
        )(self._model)
        proto = ir.serde.serialize_model(self._model)
        del proto.graph.value_info[:]  # the edits invalidate the inferred shapes and types
        return proto.SerializeToString()
