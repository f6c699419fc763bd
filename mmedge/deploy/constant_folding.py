"""Folds the tracer's shape arithmetic into constants, so that shape inference finds the shape of every tensor."""

from pathlib import Path
from tempfile import TemporaryDirectory

import onnxruntime

from mmedge.runtime.backends.onnxruntime import create_session_options
from mmedge.utils.onnx_editor import GraphEditor


def fold_constants(graph: bytes) -> bytes:
    options = create_session_options()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC  # adds only standard nodes
    options.add_session_config_entry("session.disable_prepacking", "1")
    with TemporaryDirectory() as directory:
        folded_path = Path(directory, "folded.onnx")
        options.optimized_model_filepath = str(folded_path)
        onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        editor = GraphEditor(folded_path.read_bytes())
    return editor.serialize_model()  # removes the unused operator sets that ONNX Runtime declares
