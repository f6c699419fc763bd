"""Adds and replaces the files of a bundle, leaving other files in its directory unchanged."""

from collections.abc import Mapping
from itertools import product, starmap
from pathlib import Path
from typing import NoReturn

from mmedge.core.types import PRECISIONS
from mmedge.formats.manifest import (
    DETECTOR_FILE,
    MANIFEST_FILE,
    REFERENCE_RUN_FILE,
    Manifest,
    compute_checksum,
    get_graph_filenames,
)
from mmedge.formats.reference_run import ReferenceRun
from mmedge.runtime.backends import BACKENDS
from mmedge.utils.errors import MMEdgeError
from mmedge.utils.files import move_files

_GRAPH_FILE_NAMES = {DETECTOR_FILE}.union(*starmap(get_graph_filenames, product(BACKENDS, PRECISIONS)))


def add_files(bundle: Path, files: Mapping[str, bytes]) -> None:
    """Write `files`, which maps filenames to contents, to `bundle` and add their checksums to the manifest."""
    manifest = Manifest.read(bundle)
    for name, content in files.items():
        (bundle / name).write_bytes(content)
    checksums = {name: compute_checksum(content) for name, content in files.items()}
    manifest.write(bundle, derived_sha256=manifest.derived_sha256 | checksums)


def list_bundle_files(bundle: Path) -> list[str]:
    """Return the filenames of `bundle`, if it is one. The manifest holds the checksums, so it comes last."""
    try:
        return [*_GRAPH_FILE_NAMES.intersection(Manifest.read(bundle).checksums), REFERENCE_RUN_FILE, MANIFEST_FILE]
    except MMEdgeError:
        return []


def _is_unmodified(bundle: Path, name: str) -> bool:
    """Return whether the file `name` is as a previous export wrote it. A copy of the fp32 graph can have any name."""
    try:
        manifest = Manifest.read(bundle)
        if name == REFERENCE_RUN_FILE:
            ReferenceRun.read(bundle)
        elif name != MANIFEST_FILE:
            return compute_checksum((bundle / name).read_bytes()) == manifest.checksums.get(name, manifest.graph_sha256)
    except MMEdgeError:
        return False
    return True


def _raise_overwrite_conflict(path: Path) -> NoReturn:
    raise MMEdgeError(
        f"{path} is not the output of an export and would be overwritten. "
        "Move it, specify another directory, or pass --overwrite to replace it."
    )


def check_overwrite_conflicts(bundle: Path, names: list[str]) -> None:
    """Raise if one of `names` exists in the directory `bundle` and does not belong to a previous export."""
    for name in sorted(set(names) - set(list_bundle_files(bundle))):
        if (bundle / name).exists():
            _raise_overwrite_conflict(bundle / name)


def check_staged_conflicts(staging_directory: Path, bundle: Path, names: list[str]) -> None:
    """Raise if moving the staged files `names` to `bundle` would destroy content that no export wrote."""
    for name in names:
        path = bundle / name
        if not path.exists() or (path.is_file() and _is_unmodified(bundle, name)):
            continue
        # An interrupted export or copy leaves the same content, or a prefix of it.
        content = (staging_directory / name).read_bytes()
        if not (path.is_file() and path.stat().st_size <= len(content) and content.startswith(path.read_bytes())):
            _raise_overwrite_conflict(path)


def replace_bundle(staging_directory: Path, bundle: Path, names: list[str]) -> None:
    """Move the staged files `names` to `bundle`, and delete the stale files of a previous export."""
    stale_names = set(list_bundle_files(bundle)) - set(names)
    stale_paths = [bundle / name for name in stale_names if (bundle / name).is_file() and _is_unmodified(bundle, name)]
    move_files(staging_directory, names, bundle)
    for path in stale_paths:
        path.unlink(missing_ok=True)
