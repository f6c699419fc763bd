"""Keeps training and testing from replacing files that they did not write."""

import mmap
import re
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

from mmaction.registry import HOOKS
from mmengine.evaluator import DumpResults
from mmengine.hooks import CheckpointHook, Hook
from mmengine.runner import Runner

from mmedge.engine.runner_state import get_built_loops, is_training
from mmedge.utils.errors import MMEdgeError
from mmedge.utils.files import check_replaceable

type _Output = tuple[Path, Callable[[Path], bool]]  # a path, and the test that recognizes a previous output

_MAX_PATH_BYTES = 4096


@HOOKS.register_module()
class OutputCheckHook(Hook):
    """Raise before a run that could replace or delete another program's file, unless the config sets `overwrite`."""

    priority = "HIGHEST"

    def before_run(self, runner: Runner) -> None:
        for path, is_own_output in (*_list_checkpoint_outputs(runner), *_list_prediction_outputs(runner)):
            try:
                check_replaceable(path, is_own_output, runner.cfg.get("overwrite", False))
            except MMEdgeError as error:
                raise MMEdgeError(f"{error} With MMAction2's own scripts, use --cfg-options overwrite=True.") from None


def _list_checkpoint_outputs(runner: Runner) -> Iterator[_Output]:
    """Yield the paths that `CheckpointHook` can write or delete."""
    work_dir = Path(runner.work_dir)
    for hook in runner.hooks if is_training(runner) else ():
        if not isinstance(hook, CheckpointHook):
            continue
        yield work_dir / "last_checkpoint", _is_checkpoint_pointer
        directory = work_dir if hook.out_dir in (None, runner.work_dir) else Path(hook.out_dir, work_dir.name)
        last_step = runner.max_epochs if hook.by_epoch else runner.max_iters
        for path in sorted(directory.glob("*")):
            name = path.name
            if hook.save_best and name.startswith("best_"):
                name = name[-len(hook.filename_tmpl.format(_parse_steps(name)[-1])) :]
            if any(0 < step <= last_step and name == hook.filename_tmpl.format(step) for step in _parse_steps(name)):
                yield path, _is_training_checkpoint


def _parse_steps(filename: str) -> list[int]:
    return [0, *map(int, re.findall(r"[0-9]+", filename))]


def _list_prediction_outputs(runner: Runner) -> Iterator[_Output]:
    """Yield the path of the test script's --dump."""
    for loop in get_built_loops(runner):
        for metric in loop.evaluator.metrics if hasattr(loop, "evaluator") else ():
            if isinstance(metric, DumpResults):
                yield Path(metric.out_file_path), _is_prediction_dump


def _is_checkpoint_pointer(path: Path) -> bool:
    return path.stat().st_size <= _MAX_PATH_BYTES and re.fullmatch(r".*[/\\].*\d.*\n?", path.read_text()) is not None


def _is_training_checkpoint(path: Path) -> bool:
    """Return whether `path` holds a runner's state and a config for mmedge. The weights are not read."""
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        pickled = b"".join(archive.read(name) for name in archive.namelist() if name.endswith("/data.pkl"))
    return b"message_hub" in pickled and (b"mmedge.plugin" in pickled or b"mmedge_format_version" in pickled)


def _is_prediction_dump(path: Path) -> bool:
    """Return whether `path` is a pickle with the keys of mmedge's predictions. It is not unpickled."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return content[:1] == b"\x80" and all(content.find(key) >= 0 for key in (b"video_id", b"pred_"))
