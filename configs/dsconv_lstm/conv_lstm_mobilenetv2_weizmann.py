_base_ = "./dsconv_lstm_mobilenetv2_weizmann.py"

model = dict(neck=dict(depth_multiplier=None))
