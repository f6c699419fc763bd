from collections import Counter

import onnx
import onnx_ir as ir

from mmedge.deploy.precisions.fp16 import convert_to_fp16
from mmedge.utils.onnx_editor import GraphEditor
from mmedge.utils.resources import BUNDLED_MODEL


def test_convert_to_fp16_keeps_flow_gram_matrix_and_boxes_in_fp32():
    graph = convert_to_fp16((BUNDLED_MODEL / "model.onnx").read_bytes())
    onnx.checker.check_model(graph, full_check=True)
    nodes = GraphEditor(graph).nodes
    total_counts = Counter(node.op_type for node in nodes)
    fp32_counts = Counter(node.op_type for node in nodes if node.outputs[0].dtype == ir.DataType.FLOAT)
    for operator in ("AveragePool", "MatMul", "Softmax", "Exp"):
        assert fp32_counts[operator] == total_counts[operator] > 0
    assert fp32_counts["Conv"] == 4  # the grayscale conversion, and the confidence of each level
