"""Traces a PyTorch module to an ONNX graph."""

import io
from collections.abc import Sequence

import torch
from torch import Tensor, nn


@torch.no_grad()
def trace_to_onnx(
    module: nn.Module, inputs: Sequence[Tensor], input_names: Sequence[str], output_names: Sequence[str], opset: int
) -> bytes:
    """Return the serialized ONNX graph of `module`.

    This uses the TorchScript exporter, because the default exporter requires opset 18 and the bundles use opset 13.
    """
    file = io.BytesIO()
    names = dict(input_names=input_names, output_names=output_names)
    torch.onnx.export(module, tuple(inputs), file, opset_version=opset, dynamo=False, **names)  # type: ignore[arg-type]
    return file.getvalue()
