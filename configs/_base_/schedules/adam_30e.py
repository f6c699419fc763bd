"""The DSconv-LSTM paper's learning rate. The paper specifies neither the optimizer nor the epoch count."""

train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=30, val_interval=1)
val_cfg = dict(type="ValLoop")
test_cfg = dict(type="TestLoop")
optim_wrapper = dict(optimizer=dict(type="Adam", lr=1e-4))
auto_scale_lr = dict(enable=False, base_batch_size=6)
