_base_ = "./tensorrt.py"

backend_config = dict(precisions=["fp16", "bf16", "int8"])
