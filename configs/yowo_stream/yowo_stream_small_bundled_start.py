"""The first of the two stages that train the bundled model, on one CPU core. See recipe/README.md."""

_base_ = "./yowo_stream_small_jhmdb.py"

model = dict(
    # Fine-tuning on a few hundred clips degrades ImageNet features, and frozen layers cannot learn to use a shift.
    backbone=dict(frozen=True, shift=None),
    sampling=dict(clip_len=1),  # with little compute, a second frame per clip is not worth its cost
)

_base_.train_dataloader.dataset.pipeline[0].empty_chance = 0.15
train_dataloader = dict(
    num_workers=0,
    sampler=dict(type="InfiniteSampler"),
    dataset=dict(data_root="data/jhmdb_people", unknown_actions=True, frame_pool=dict(gigabytes=6)),
)

# Split 1 has no validation set, so training runs without validation.
train_cfg = dict(_delete_=True, type="IterBasedTrainLoop", max_iters=5600)
val_cfg = val_dataloader = val_evaluator = None
# This stage ends at about the second stage's initial learning rate.
_base_.param_scheduler[1].update(by_epoch=False, convert_to_iter_based=False, end=8000)
_base_.custom_hooks[0].ema_type = "ExponentialMovingAverage"  # the run is long enough for it
default_hooks = dict(checkpoint=dict(by_epoch=False, interval=400))
log_processor = dict(by_epoch=False)
randomness = dict(seed=0)
