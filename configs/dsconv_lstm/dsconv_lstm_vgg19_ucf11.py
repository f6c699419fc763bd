_base_ = "./dsconv_lstm_vgg16_ucf11.py"

model = dict(backbone=dict(name="vgg19.tv_in1k"))
