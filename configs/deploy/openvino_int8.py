_base_ = "./openvino.py"

backend_config = dict(precisions=["bf16", "int8"])
