import numpy as np
import onnx
import onnxruntime
import pytest

from mmedge.runtime.backends.batching import build_batched_graph

# As in a traced person detector, the parameters of Slice are Constant nodes instead of initializers.
MODEL_TEXT = """
<ir_version: 7, opset_import: ["": 13]>
crop (float[%s, 4] x) => (float[?, ?] y) {
    starts = Constant <value = int64[1] {1}> ()
    ends = Constant <value = int64[1] {3}> ()
    axes = Constant <value = int64[1] {%d}> ()
    cropped = Slice(x, starts, ends, axes)
    y = Neg(cropped)
}
"""


def build_slice_graph(row_count, axis):
    return onnx.parser.parse_model(MODEL_TEXT % (row_count, axis)).SerializeToString()


@pytest.mark.parametrize("axis", [0, 1])
def test_build_batched_graph_slices_each_stream_separately(axis):
    inputs = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    session = onnxruntime.InferenceSession(build_batched_graph(build_slice_graph(3, axis), 2))
    (actual,) = session.run(["y"], {"x": np.concatenate(inputs)})
    np.testing.assert_array_equal(actual, np.concatenate([-rows.take([1, 2], axis) for rows in inputs]))


def test_build_batched_graph_returns_none_for_dynamic_shape():
    assert build_batched_graph(build_slice_graph("rows", 1), 2) is None
