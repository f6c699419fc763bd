"""`mmedge data import`: convert label files and videos into a dataset that is ready for training."""

import logging
import shlex
from pathlib import Path

from mmedge.data.importers.context import ImportContext
from mmedge.data.importers.merge import merge_labels
from mmedge.data.importers.split_assignment import create_splits
from mmedge.data.importers.video_index import VideoIndex
from mmedge.data.importers.writer import CONFIG_FILE, DatasetWriter
from mmedge.data.validation.checks import inspect_dataset
from mmedge.utils.errors import MMEdgeError
from mmedge.utils.files import check_directory_empty, write_directory_atomically

_log = logging.getLogger("mmedge")


def _check_output_directory(directory: Path) -> None:
    check_directory_empty(directory)
    # MMEngine substitutes the path into the text of the config.
    if invalid_characters := set(str(directory.absolute())) & set('"\\\n{}'):
        raise MMEdgeError(
            f"--out must not contain {invalid_characters.pop()!r}, which a config's path cannot have, "
            f"got {directory.absolute()}."
        )


def _format_next_commands(directory: Path, step_count: int) -> str:
    paths = (directory / CONFIG_FILE, directory / f"work/iter_{step_count}.pth", directory / "bundle", directory)
    config, checkpoint, bundle, dataset = (shlex.quote(str(path)) for path in paths)
    return (
        f"Next:\n  mim train mmaction {config}\n  mmedge export {config} {checkpoint} --out {bundle}\n"
        f"  mmedge eval {bundle} {dataset}"
    )


def main(
    *,
    labels: list[Path],
    videos: Path | None,
    out: Path,
    idle: list[Path],
    val: Path | None,
    gaps: str | None,
    fps: float | None,
    label_map: Path | None,
    actions_from: list[str],
    skip_missing: bool,
    video_for: list[list[str]],
) -> None:
    _check_output_directory(out)
    video_index = VideoIndex(videos or (labels[0] if labels[0].is_dir() else labels[0].parent))
    assigned_videos = {Path(label_path).resolve(): reference for label_path, reference in video_for}
    context = ImportContext(video_index, fps, label_map, actions_from, skip_missing, gaps, assigned_videos)
    merged = merge_labels(labels, context)
    if unused_paths := assigned_videos.keys() - context.unnamed_label_paths:
        raise MMEdgeError(f"--video-for {min(unused_paths)}: that file is not imported, or it names its own videos.")
    writer = DatasetWriter(
        merged.tables, {name: context.get_video_info(name) for name in merged.tables}, context.actions
    )
    writer.add_idle_videos(idle, context)
    context.report_unavailable_videos()
    if not writer.class_count:
        raise MMEdgeError(" ".join([f"No box with an action was found in {labels[0]}.", *list(context.notes)[:3]]))
    split_lists = create_splits(merged._replace(tables=writer.tables), writer.videos, val, context)
    if not split_lists["val"]:
        context.add_note("No video is left for validation, so accuracy cannot be measured. Label another video.")
    report = inspect_dataset(writer.tables, writer.actions, split_lists, writer.videos.__getitem__)
    if report.errors:
        raise MMEdgeError(report.errors[0])
    with write_directory_atomically(out, marker_name=CONFIG_FILE) as staging_directory:
        writer.write_dataset(staging_directory, split_lists)
    for note in (*context.notes, *report.warnings):
        _log.warning("Note: %s", note)
    next_commands = _format_next_commands(out, writer.estimate_training_steps(split_lists["train"]))
    print(f"{report.format_class_distribution()}\n\nWrote {out}. {next_commands}")
