"""The authors' schedule for AVA."""

_base_ = "./yowov2_8e.py"

train_cfg = dict(max_epochs=10)
_base_.param_scheduler[1].milestones = [3, 4, 5, 6]
