"""Fine-tunes the bundled model on a boxes.csv. `mmedge data import` adds the data source and max_iters."""

_base_ = [
    "./models/yowo_stream_small.py",
    "./datasets/mosaics.py",
    "./schedules/yowo_stream_12e.py",
    "./default_runtime.py",
]

load_from = "mmedge://bundled"
model = dict(backbone=dict(frozen=True, shift=None), threshold=0.5)

train_dataloader = dict(
    batch_size=8,
    num_workers=0,
    sampler=dict(type="InfiniteSampler"),
    dataset=dict(layouts=["mmedge"], balanced=True, frame_pool=dict(gigabytes=3)),
)
val_dataloader = dict(num_workers=0, dataset=dict(layouts=["mmedge"], split="val", most_seconds=60))
test_dataloader = dict(num_workers=0, dataset=dict(layouts=["mmedge"], split="val"))

train_cfg = dict(_delete_=True, type="IterBasedTrainLoop", max_iters=200, val_interval=200)
_base_.param_scheduler[1].update(by_epoch=False, convert_to_iter_based=False)
auto_scale_lr = dict(base_batch_size=8)
default_hooks = dict(checkpoint=dict(by_epoch=False, interval=100))
log_processor = dict(by_epoch=False)
randomness = dict(seed=0)
