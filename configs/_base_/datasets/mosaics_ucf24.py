_base_ = ["./mosaics.py", "./ucf24_source.py"]

train_dataloader = dict(dataset=dict(_base_.ucf24, idle_frames=False))
val_dataloader = dict(dataset=_base_.ucf24)
test_dataloader = val_dataloader
val_evaluator = dict(video_ious=(0.2, 0.5))
test_evaluator = val_evaluator
