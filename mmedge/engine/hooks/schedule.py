"""Keeps the learning rate of a resumed run on the schedule of its config."""

import copy
import math
import warnings
from typing import Any, NamedTuple

from mmaction.registry import HOOKS
from mmengine.hooks import Hook
from mmengine.optim import _ParamScheduler
from mmengine.runner import EpochBasedTrainLoop, Runner

from mmedge.engine.runner_state import is_training


class _ScheduleState(NamedTuple):
    scheduler_states: list[dict[str, Any]]
    group_values: list[dict[str, Any]]  # the scheduled values of each parameter group


@HOOKS.register_module()
class ResumeScheduleHook(Hook):
    """Give a resumed run the learning rates of an uninterrupted run of the current config.

    MMEngine restores the schedulers from the checkpoint, including the previous run's length and base rate.
    """

    priority = "VERY_HIGH"
    _initial_state: _ScheduleState | None = None

    def before_run(self, runner: Runner) -> None:
        """Record the state at iteration 0, before the checkpoint replaces it."""
        self._initial_state = None
        if not is_training(runner) or runner.iter > 0:
            return
        schedulers = runner.param_schedulers or []
        if not isinstance(schedulers, list) or any(map(_depends_on_metrics, schedulers)):
            return
        names = {"lr", *(scheduler.param_name for scheduler in schedulers)}
        names |= {f"initial_{name}" for name in names} | {"betas"}  # momentum schedulers also write Adam's betas
        self._initial_state = _ScheduleState(
            copy.deepcopy([scheduler.state_dict() for scheduler in schedulers]),
            [{name: group[name] for name in names & group.keys()} for group in runner.optim_wrapper.param_groups],
        )

    def before_train(self, runner: Runner) -> None:
        if self._initial_state is None or runner.iter == 0:
            return
        schedulers, groups = runner.param_schedulers or [], runner.optim_wrapper.param_groups
        restored_rate = groups[-1]["lr"]  # of several groups, MMEngine's last one holds the base rate
        for scheduler, state in zip(schedulers, self._initial_state.scheduler_states, strict=True):
            scheduler.load_state_dict(state)
        for group, values in zip(groups, self._initial_state.group_values, strict=True):
            group.update(values)
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # about steps without an optimizer step
            _replay_steps(runner, schedulers)
        if not math.isclose(restored_rate, groups[-1]["lr"]):
            runner.logger.warning(
                "The learning rate changes from %.4e to %.4e, to follow the config's schedule for %d iterations.",
                restored_rate,
                groups[-1]["lr"],
                runner.max_iters,
            )


def _depends_on_metrics(scheduler: _ParamScheduler) -> bool:
    """Return whether `scheduler` steps on validation results, as ReduceOnPlateauLR does, and cannot be replayed."""
    return getattr(scheduler, "need_val_args", False)


def _replay_steps(runner: Runner, schedulers: list[_ParamScheduler]) -> None:
    """Repeat the completed steps in their original order, because each value is computed from the previous one."""

    def step_schedulers(step_count: int, by_epoch: bool) -> None:
        selected_schedulers = [scheduler for scheduler in schedulers if scheduler.by_epoch == by_epoch]
        for _ in range(step_count):
            for scheduler in selected_schedulers:
                scheduler.step()

    if isinstance(runner.train_loop, EpochBasedTrainLoop):  # resumes at the start of an epoch, of the current length
        for _ in range(runner.epoch):
            step_schedulers(len(runner.train_dataloader), by_epoch=False)
            step_schedulers(1, by_epoch=True)
    else:
        step_schedulers(runner.iter, by_epoch=False)
