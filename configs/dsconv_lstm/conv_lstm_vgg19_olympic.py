_base_ = "./dsconv_lstm_vgg19_olympic.py"

model = dict(neck=dict(depth_multiplier=None))
