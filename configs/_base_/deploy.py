codebase_config = dict(type="mmedge", task="VideoRecognition", module=["mmedge.deploy"])
# The tensor names depend on the model and are filled in at export.
# input_shape=[width, height] overrides the size in the model config's test pipeline.
onnx_config = dict(
    type="onnx", save_file="model.onnx", opset_version=13, keep_initializers_as_inputs=False, input_shape=None
)
# The bundle's precisions in addition to fp32. bf16 needs no separate graph.
backend_config = dict(precisions=["bf16"])
