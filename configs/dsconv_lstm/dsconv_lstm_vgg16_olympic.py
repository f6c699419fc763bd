_base_ = [
    "../_base_/models/dsconv_lstm_vgg16.py",
    "../_base_/datasets/olympic.py",
    "../_base_/schedules/adam_30e.py",
    "../_base_/default_runtime.py",
]

model = dict(head=dict(num_classes=16))
train_dataloader = dict(dataset=dict(pipeline=_base_.test_dataloader.dataset.pipeline))  # the paper does not augment
