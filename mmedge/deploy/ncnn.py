"""Converts an ONNX graph to ncnn's parameter and weight files with pnnx."""

import re
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx

from mmedge.deploy.unbatching import remove_batch_axis
from mmedge.formats.manifest import GRAPH_FILE, get_graph_filenames
from mmedge.utils.errors import MMEdgeError


def convert_to_ncnn(bundle: Path) -> dict[str, bytes]:
    """Return the contents of the ncnn files by filename. Inputs and outputs keep their ONNX names."""
    try:
        from pnnx import EXEC_PATH
    except ImportError as error:
        raise MMEdgeError("Conversion to ncnn requires pnnx: pip install pnnx") from error
    graph = remove_batch_axis((bundle / GRAPH_FILE).read_bytes())
    filenames = get_graph_filenames("ncnn")
    with TemporaryDirectory() as directory:
        Path(directory, GRAPH_FILE).write_bytes(graph)
        process = subprocess.run([EXEC_PATH, GRAPH_FILE, "fp16=0"], cwd=directory, capture_output=True, text=True)
        # pnnx exits with status 0 even if it skips an unsupported layer.
        warning = re.search(r"^(ignore .*|.* not supported.*)$", process.stderr, re.MULTILINE)
        if warning or not all(Path(directory, name).exists() for name in filenames):
            reason = warning[0] if warning else f"it exited with status {process.returncode} and no output files"
            raise MMEdgeError(f"pnnx cannot convert this model: {reason}.")
        layers, weights = (Path(directory, name).read_bytes() for name in filenames)
    onnx_graph = onnx.load_from_string(graph).graph
    values = {b"in": onnx_graph.input, b"out": onnx_graph.output}  # pnnx renames them to in0, in1, ..., out0, ...
    layers = re.sub(rb"(?<= )(in|out)(\d+)\b", lambda match: values[match[1]][int(match[2])].name.encode(), layers)
    return dict(zip(filenames, (layers, weights), strict=True))
