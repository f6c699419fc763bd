_base_ = ["./yowo_stream_small_ava.py", "../_base_/models/yowo_stream_medium.py"]

model = _base_.medium
for _loader in (_base_.train_dataloader, _base_.val_dataloader, _base_.test_dataloader):
    _loader.dataset.pipeline[0].size = _base_.medium_size
del _loader
