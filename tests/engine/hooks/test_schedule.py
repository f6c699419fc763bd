"""The learning rates of resumed runs, on a model with two parameter groups."""

import copy
import uuid

import pytest
import torch
from commands import REPO
from mmengine import Config
from mmengine.hooks import Hook
from mmengine.model import BaseModel
from mmengine.runner import Runner
from stored_runs import build_stored_runner

from mmedge.engine.hooks.schedule import ResumeScheduleHook

SCHEDULE_PATHS = [
    *sorted(REPO.glob("configs/_base_/schedules/*.py")),
    REPO / "configs/_base_/own_boxes.py",
    REPO / "configs/yowov2/yowov2_nano_jhmdb_cpu.py",
]


class LinearModel(BaseModel):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(1, 1)

    def forward(self, inputs, mode):
        return dict(loss=self.layer(inputs).sum())


class RecordRatesHook(Hook):
    def __init__(self):
        self.rates = []

    def before_train_iter(self, runner, batch_idx, data_batch=None):
        self.rates.append([group["lr"] for group in runner.optim_wrapper.param_groups])


@pytest.fixture(autouse=True)
def skip_environment_log(monkeypatch):
    monkeypatch.setattr(Runner, "_log_env", lambda *arguments: None)  # starts subprocesses


def train_and_record_rates(work_dir, schedulers, length, by_epoch, batch_size=1, rate=0.1, **checkpoint_options):
    """Resume the run in `work_dir`, if there is one, and return the rates of each iteration."""
    recorder = RecordRatesHook()
    sample_count = 3 if by_epoch else length  # IterBasedTrainLoop sleeps for 2 seconds when its loader is exhausted
    Runner(
        LinearModel(),
        str(work_dir),
        train_dataloader=torch.utils.data.DataLoader([dict(inputs=torch.ones(1))] * sample_count, batch_size),
        train_cfg=dict(by_epoch=by_epoch, **{"max_epochs" if by_epoch else "max_iters": length}),
        optim_wrapper=dict(optimizer=dict(type="SGD", lr=rate), paramwise_cfg=dict(bias_lr_mult=0.5)),
        param_scheduler=copy.deepcopy(schedulers),
        default_hooks=dict(
            logger=None, checkpoint=dict(type="CheckpointHook", by_epoch=by_epoch, **checkpoint_options)
        ),
        custom_hooks=[ResumeScheduleHook(), recorder],
        resume=True,
        experiment_name=uuid.uuid4().hex,
        log_level="ERROR",
        default_scope="mmaction",  # the scope is global, and outlives the runner
    ).train()
    return recorder.rates


@pytest.mark.parametrize("path", SCHEDULE_PATHS, ids=lambda path: path.stem)
def test_resumed_run_has_the_rates_of_an_uninterrupted_run(path, tmp_path):
    config = Config.fromfile(path)
    by_epoch = config.train_cfg.type == "EpochBasedTrainLoop"
    first_length, length = (11, 22) if by_epoch else (60, 80)
    options = dict(schedulers=config.get("param_scheduler"), by_epoch=by_epoch, interval=first_length)
    expected = train_and_record_rates(tmp_path / "same", length=length, **options)
    completed_count = len(train_and_record_rates(tmp_path / "longer", length=first_length, **options))
    (tmp_path / "same/last_checkpoint").write_text(str(min((tmp_path / "same").glob("*.pth"))))
    for name in ("same", "longer"):
        assert train_and_record_rates(tmp_path / name, length=length, **options) == expected[completed_count:]


@pytest.mark.parametrize("changes", [dict(batch_size=2), dict(rate=0.01), dict(length=3)], ids=str)
def test_resumed_run_follows_a_changed_config(changes, tmp_path):
    schedulers = [dict(type="CosineAnnealingLR", eta_min_ratio=0.01, convert_to_iter_based=True)]
    options = dict(schedulers=schedulers, length=4, by_epoch=True, interval=2, save_optimizer=False)
    train_and_record_rates(tmp_path / "resumed", **options)
    (tmp_path / "resumed/last_checkpoint").write_text(str(tmp_path / "resumed/epoch_2.pth"))
    expected = train_and_record_rates(tmp_path / "new", **options | changes)
    actual = train_and_record_rates(tmp_path / "resumed", **options | changes)
    assert actual and actual == expected[-len(actual) :]


def test_saved_config_without_the_hook_follows_a_longer_schedule(tmp_path):
    settings = dict(param_scheduler=[dict(type="CosineAnnealingLR", by_epoch=False)], resume=True)
    build_stored_runner(tmp_path, **settings).train()
    runner = build_stored_runner(tmp_path, **settings, **{"train_cfg.max_iters": 4})
    runner.register_hook(recorder := RecordRatesHook())
    runner.train()
    assert recorder.rates[0] == [pytest.approx(runner.cfg.optim_wrapper.optimizer.lr / 2)]
