"""The bundled model's second stage: fewer mosaics, which obscure action cues, and videos without people."""

_base_ = "./yowo_stream_small_bundled_start.py"

load_from = "work_dirs/yowo_stream_small_bundled_start/iter_5600.pth"
model = dict(threshold=0.5)

_base_.train_dataloader.dataset.pipeline[0].chance = 0.1
people_dataset = _base_.train_dataloader.dataset
datasets = [people_dataset, dict(people_dataset, data_root="data/nobody")]
train_dataloader = dict(dataset=dict(_delete_=True, type="ConcatDataset", datasets=datasets))
del people_dataset, datasets

train_cfg = dict(max_iters=1600)
optim_wrapper = dict(optimizer=dict(lr=1.2e-3))
del _base_.param_scheduler[1]["end"]  # the schedule ends with the run
