_base_ = "./dsconv_lstm_vgg16_ucf11.py"

model = dict(neck=dict(depth_multiplier=None))
