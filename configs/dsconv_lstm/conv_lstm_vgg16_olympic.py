_base_ = "./dsconv_lstm_vgg16_olympic.py"

model = dict(neck=dict(depth_multiplier=None))
