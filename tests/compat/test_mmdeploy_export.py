import gc

import onnx
import torch
from mmdeploy.apis.onnx import export
from mmdeploy.core import FUNCTION_REWRITER

import mmedge.deploy  # noqa: F401  (applies the mmdeploy patches)


def test_export_applies_rewriters_to_models_of_other_codebases(tmp_path):
    FUNCTION_REWRITER.register_rewriter("torch.nn.Softsign.forward")(lambda self, values: values.relu())
    options = dict(output_path_prefix=str(tmp_path / "model"), input_names=["input"], output_names=["output"])
    gc.freeze()  # mmdeploy scans every tracked object once per rewriter
    try:
        export(torch.nn.Softsign(), torch.ones(2), **options)
    finally:
        gc.unfreeze()
    assert [node.op_type for node in onnx.load(tmp_path / "model.onnx").graph.node] == ["Relu"]
    assert torch.nn.Softsign()(torch.ones(1)) == 0.5
