_base_ = "./sgd_20e.py"

train_cfg = dict(max_epochs=25)
_base_.param_scheduler[1].milestones = [10, 20]
