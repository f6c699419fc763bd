"""Saves a run's complete config without replacing a config that the user wrote or edited."""

import filecmp
from pathlib import Path

from mmengine.runner import Runner

from mmedge.utils.files import write_atomically

_LOG_DIRECTORY_GLOB = f"{'[0-9]' * 8}_{'[0-9]' * 6}"  # MMEngine's timestamp


def _is_unmodified_dump(path: Path) -> bool:
    """Return whether a log directory beside `path` has an identical copy, from `save_config` or the visualizer."""
    copies = (
        directory / name
        for directory in path.parent.glob(_LOG_DIRECTORY_GLOB)
        for name in (path.name, "vis_data/config.py")
    )
    return path.is_file() and any(copy.is_file() and filecmp.cmp(path, copy, shallow=False) for copy in copies)


def save_config(runner: Runner) -> None:
    """Write the config to the log directory, and to the work directory unless that would replace another file."""
    source = runner.cfg.filename
    filename = Path(source).name if source else f"{runner.timestamp}.py"
    path, log_copy = Path(runner.work_dir, filename), Path(runner.log_dir, filename)
    is_source = bool(source) and path.resolve() == Path(source).resolve()
    is_replaceable = not is_source and (not path.exists() or _is_unmodified_dump(path))
    runner.cfg.dump(log_copy)
    if is_replaceable:
        with write_atomically(path) as temporary_path:
            temporary_path.write_bytes(log_copy.read_bytes())
    else:
        log = runner.logger.info if is_source else runner.logger.warning
        log("%s is left unchanged. The complete config of this run is %s.", path, log_copy)
