import numpy as np
import onnx
import onnxruntime

from mmedge.utils.onnx_editor import GraphEditor

MODEL_TEXT = """
<ir_version: 7, opset_import: ["": 13, "com.microsoft": 1]>
scale (float[2] x) => (float[2] y) <float factor = {2}> {
    val_0 = Neg(x)
    y = Mul(val_0, factor)
}
"""


def test_serialize_model_sorts_added_nodes_and_removes_unused_parts():
    editor = GraphEditor(onnx.parser.parse_model(MODEL_TEXT).SerializeToString())
    negation, product = editor.nodes
    product.doc_string = "a source path"
    product.replace_input_with(1, editor.add_node("Abs", editor.add_constant(np.float32(-3))))
    editor.add_node("Relu", negation.outputs[0])
    serialized = editor.serialize_model()

    onnx.checker.check_model(serialized, full_check=True)
    model = onnx.load_from_string(serialized)
    assert [node.op_type for node in model.graph.node] == ["Neg", "Abs", "Mul"]
    assert [onnx.numpy_helper.to_array(tensor) for tensor in model.graph.initializer] == [-3]
    assert [opset.domain for opset in model.opset_import] == [""]
    assert b"a source path" not in serialized
    (actual,) = onnxruntime.InferenceSession(serialized).run(["y"], {"x": np.float32([1, 2])})
    assert actual.tolist() == [-3, -6]
