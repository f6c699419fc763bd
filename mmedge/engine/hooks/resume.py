"""Starting a training run from a checkpoint."""

import re
from contextlib import suppress
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any

from mmaction.registry import HOOKS
from mmengine.dataset import InfiniteSampler
from mmengine.hooks import Hook
from mmengine.runner import IterBasedTrainLoop, Runner

from mmedge.compat.checkpoints import load_from_local
from mmedge.engine.runner_state import is_training, unwrap_model
from mmedge.utils.errors import MMEdgeError

_INITIAL_CHECKPOINT_KEY = "initial_checkpoint"  # in the message hub, which checkpoints store and restore


@HOOKS.register_module()
class FastResumeHook(Hook):
    """Skip the work that a checkpoint makes redundant."""

    def before_run(self, runner: Runner) -> None:
        """Do not download pretrained weights that `load_from` would overwrite, and record where a run starts."""
        if is_training(runner) and runner._load_from is not None:
            unwrap_model(runner).pretrained = False
            if not runner._resume:
                runner.message_hub.update_info(_INITIAL_CHECKPOINT_KEY, str(runner._load_from))

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        if is_training(runner) and runner._resume and "message_hub" not in checkpoint:
            raise MMEdgeError(
                f"Cannot resume from {runner._load_from}: it has weights but no training state. "
                "To start a run from it, set load_from and omit --resume."
            )

    def before_train_epoch(self, runner: Runner) -> None:
        """Advance the sampler past the completed iterations, whose batches MMEngine would load and discard."""
        loop = runner.train_loop
        if isinstance(loop, IterBasedTrainLoop) and isinstance(sampler := loop.dataloader.sampler, InfiniteSampler):
            consumed_count = loop.iter * (loop.dataloader.batch_size or 1)
            next(islice(sampler.indices, consumed_count, consumed_count), None)
            loop.dataloader_iterator = chain(repeat(None, loop.iter), loop.dataloader_iterator)


def find_latest_checkpoint(work_dir: Path) -> str | None:
    """Return the path in MMEngine's `last_checkpoint` file, or else the highest-numbered checkpoint in `work_dir`.

    A process that is killed while it writes `last_checkpoint` leaves that file empty.
    """
    pointer_file = work_dir / "last_checkpoint"
    recorded_path = Path(pointer_file.read_text().strip() if pointer_file.exists() else "")
    paths_by_number = {
        int(match[1]): path
        for path in work_dir.iterdir()
        if (match := re.fullmatch(r"(?:epoch|iter)_(\d+)\.pth", path.name))
    }
    numbered_paths = (paths_by_number[number] for number in sorted(paths_by_number, reverse=True))
    candidates = [work_dir / recorded_path.name, recorded_path, *numbered_paths]
    return next((str(path) for path in candidates if path.is_file()), None)


def select_resume_checkpoint(load_from: str, work_dir: Path) -> str:
    """Return the latest checkpoint in `work_dir` if its run was initialized from `load_from`, or else `load_from`.

    The runner cannot distinguish `--resume --cfg-options load_from=FILE` from `--resume FILE`.
    """
    latest_checkpoint = find_latest_checkpoint(work_dir)
    if latest_checkpoint is not None and latest_checkpoint != load_from:
        with suppress(MMEdgeError, KeyError):
            if load_from_local(latest_checkpoint)["message_hub"]["runtime_info"][_INITIAL_CHECKPOINT_KEY] == load_from:
                return latest_checkpoint
    return load_from
