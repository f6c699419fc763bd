"""Converts an ONNX detector that takes RGB in 0..1 and has the output layout of YOLOv5 or YOLOv8."""

import math
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from mmedge.deploy.detectors.spec import DetectorGraph, DetectorSpec
from mmedge.formats.manifest import DETECTOR_OUTPUTS, FRAME_INPUT
from mmedge.utils.errors import MMEdgeError

_DEFAULT_INPUT_SIZE = (640, 640)
_PYRAMID_STRIDES = ((8, 16, 32), (8, 16, 32, 64), (4, 8, 16, 32), (16, 32))
_CXCYWH_TO_XYXY = np.array([[1, 0, 1, 0], [0, 1, 0, 1], [-0.5, 0, 0.5, 0], [0, -0.5, 0, 0.5]], np.float32)


def _get_runtime_inputs(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    """Return the inputs of `graph` that are not initializers."""
    initializer_names = {tensor.name for tensor in graph.initializer}
    return [value for value in graph.input if value.name not in initializer_names]


def _get_input_size(model: onnx.ModelProto, spec: DetectorSpec) -> tuple[int, int]:
    """Return the input (width, height). Dynamic dimensions come from `spec.size`, or else from the default size."""
    inputs = [value.type.tensor_type for value in _get_runtime_inputs(model.graph)]
    shape = [dim.dim_value for dim in inputs[0].shape.dim] if len(inputs) == 1 else []  # 0 for a dynamic dimension
    if len(shape) != 4 or shape[0] > 1 or shape[1] not in (0, 3) or inputs[0].elem_type != onnx.TensorProto.FLOAT:
        raise MMEdgeError(f"{spec.weights} must have one float32 input of shape (1, 3, height, width).")
    width, height = spec.size or _DEFAULT_INPUT_SIZE
    size = shape[3] or width, shape[2] or height
    if spec.size not in (None, size):
        raise MMEdgeError(
            f"person_detector.size is {width}x{height}, but {spec.weights} has the fixed input size "
            f"{size[0]}x{size[1]}. Export the detector again at the required size."
        )
    return size


def _infer_output_layout(output_shape: tuple[int, ...], input_size: tuple[int, int], spec: DetectorSpec) -> str:
    """Return `spec.layout`, or infer it: per grid cell, YOLOv8 has one column and YOLOv5 has three rows.

    The number of cells must match `input_size`, because other detectors can have similar output shapes.
    """
    width, height = input_size
    cell_counts = {
        sum(math.ceil(width / stride) * math.ceil(height / stride) for stride in strides)
        for strides in _PYRAMID_STRIDES
    }
    if len(output_shape) == 3:
        if spec.layout:
            return spec.layout
        matches_yolov5, matches_yolov8 = output_shape[1] / 3 in cell_counts, output_shape[2] in cell_counts
        if matches_yolov5 != matches_yolov8:
            return "yolov8" if matches_yolov8 else "yolov5"
    raise MMEdgeError(
        f"{spec.weights} has the output shape {output_shape}, which is neither YOLOv5's (1, boxes, 5 + classes) nor "
        f"YOLOv8's (1, 4 + classes, boxes) for a {width}x{height} input. Export it without NMS, or set "
        "person_detector.layout if it has one of these layouts."
    )


def _adapt_graph(
    model: onnx.ModelProto, input_size: tuple[int, int], layout: str, score_columns: list[int], candidate_count: int
) -> bytes:
    """Wrap `model` so that it takes RGB in 0..255 and outputs box corners and the product of `score_columns`.

    The added operators are valid in every opset, so `model` needs no version conversion.
    """
    model = onnx.compose.add_prefix(model, "original/")
    graph = model.graph
    input_name, output_name = _get_runtime_inputs(graph)[0].name, graph.output[0].name
    constants = dict(scale=np.float32(1 / 255), box_columns=np.arange(4), to_corners=_CXCYWH_TO_XYXY)
    constants |= {f"column{index}": np.int64(column) for index, column in enumerate(score_columns)}
    factors = [f"factor{index}" for index in range(len(score_columns))]
    box_name, score_name = DETECTOR_OUTPUTS
    nodes = [
        helper.make_node("Mul", [FRAME_INPUT, "scale"], [input_name]),
        *graph.node,
        helper.make_node("Transpose", [output_name], ["rows"], perm=(0, 2, 1) if layout == "yolov8" else (0, 1, 2)),
        helper.make_node("Gather", ["rows", "box_columns"], ["centre_and_size"], axis=2),
        helper.make_node("MatMul", ["centre_and_size", "to_corners"], [box_name]),
        *(helper.make_node("Gather", ["rows", f"column{index}"], [name], axis=2) for index, name in enumerate(factors)),
        helper.make_node("Mul" if len(factors) > 1 else "Identity", factors, [score_name]),
    ]
    shapes = {
        FRAME_INPUT: (1, 3, *input_size[::-1]),
        box_name: (1, candidate_count, 4),
        score_name: (1, candidate_count),
    }
    frame_input, *outputs = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape) for name, shape in shapes.items()
    )
    tensors = [numpy_helper.from_array(np.asarray(array), name) for name, array in constants.items()]
    adapted = helper.make_graph(nodes, "person_detector", [frame_input], outputs, [*graph.initializer, *tensors])
    options = dict(opset_imports=model.opset_import, ir_version=max(model.ir_version, 4), functions=model.functions)
    return helper.make_model(adapted, **options).SerializeToString()


def convert_onnx_detector(spec: DetectorSpec) -> DetectorGraph:
    try:
        model = onnx.load(Path(spec.weights))
        session = onnxruntime.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
        input_size = _get_input_size(model, spec)

        def run_session(frame: np.ndarray) -> np.ndarray:
            return session.run(None, {session.get_inputs()[0].name: frame / np.float32(255)})[0]

        output_shape = run_session(np.zeros((1, 3, *input_size[::-1]), np.float32)).shape
    except (MMEdgeError, OSError):
        raise
    except Exception as error:  # protobuf, onnx and ONNX Runtime have no common exception type
        raise MMEdgeError(f"Cannot run {spec.weights} as an ONNX model: {str(error).splitlines()[0]}") from error

    layout = _infer_output_layout(output_shape, input_size, spec)
    if layout == "yolov8":
        _, column_count, candidate_count = output_shape
        score_columns = [4 + spec.find_person_class_index(column_count - 4)]
    else:
        _, candidate_count, column_count = output_shape
        score_columns = [4, 5 + spec.find_person_class_index(column_count - 5)]  # objectness and class score

    def run_reference(frame: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        rows = run_session(frame).transpose(0, 2, 1) if layout == "yolov8" else run_session(frame)
        return rows[..., :4] @ _CXCYWH_TO_XYXY, rows[..., score_columns].prod(axis=2)

    graph = _adapt_graph(model, input_size, layout, score_columns, candidate_count)
    return DetectorGraph(graph, input_size, run_reference)
