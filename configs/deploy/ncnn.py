_base_ = "../_base_/deploy.py"

backend_config = dict(type="ncnn")
