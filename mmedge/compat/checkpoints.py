"""Loads checkpoints with torch's weights-only unpickler, plus an allowlist of the types that MMEngine stores."""

import argparse
import hashlib
import logging
import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlsplit

import numpy as np
import torch
from mmengine.dist import barrier, is_main_process
from mmengine.logging import HistoryBuffer, print_log
from mmengine.runner import CheckpointLoader

from mmedge.formats.versions import CHECKPOINT_VERSION_KEY, check_version
from mmedge.utils.errors import MMEdgeError
from mmedge.utils.safe_pickle import NUMPY_GLOBALS, UnsafePickleError


def _get_history_statistic(owner: object, name: str) -> Callable[..., Any]:
    """Replace `getattr`, which a pickled HistoryBuffer calls to restore its statistics methods."""
    if owner is not HistoryBuffer or name not in ("min", "max", "mean", "current"):
        raise UnsafePickleError("builtins.getattr")
    return getattr(HistoryBuffer, name)


_ALLOWED_GLOBALS: dict[str, Any] = {
    "mmengine.logging.history_buffer.HistoryBuffer": HistoryBuffer,
    "argparse.Namespace": argparse.Namespace,  # the original YOWOv2 checkpoints store their command-line arguments
    "collections.Counter": Counter,  # a scheduler's milestones
    "builtins.getattr": _get_history_statistic,
    **NUMPY_GLOBALS,
}
_DTYPES = {type(np.dtype(code)) for code in "?bhilqBHILQefd"}


def _load_weights_only(path: Path, map_location: Any) -> Any:
    named_globals = [(value, name) for name, value in _ALLOWED_GLOBALS.items()]
    with torch.serialization.safe_globals([*named_globals, *_DTYPES]):
        return torch.load(path, map_location, weights_only=True)


def _read_checkpoint(source: str, path: Path, map_location: Any) -> dict[str, Any]:
    try:
        checkpoint = _load_weights_only(path, map_location)
    except OSError as error:
        raise MMEdgeError(f"Cannot read the checkpoint {source}: {error.strerror or error}") from error
    except Exception as error:  # a damaged pickle can raise almost any exception type
        if match := re.search(r"(?:GLOBAL |holds code \()([\w.]+)", str(error)):
            raise MMEdgeError(f"Cannot load {source}: it holds code ({match[1]}), not only weights.") from error
        raise MMEdgeError(f"{source} is damaged or is not a PyTorch checkpoint.") from error
    if not isinstance(checkpoint, dict):
        raise MMEdgeError(f"{source} must contain a dictionary of weights, got {type(checkpoint).__name__}.")
    if isinstance(meta := checkpoint.get("meta"), dict):
        check_version("checkpoint", source, meta.get(CHECKPOINT_VERSION_KEY, 1))
        meta.pop("config", None)  # Runner.resume would execute this text as Python
    return checkpoint


def load_from_local(filename: str, map_location: Any = "cpu") -> dict[str, Any]:
    return _read_checkpoint(filename, Path(filename).expanduser(), map_location)


def _download_checkpoint(url: str) -> Path:
    """Return the cached file of `url`, after downloading it if necessary.

    torch's cache identifies a file by its name alone, which URLs can share, so it is only an offline fallback.
    """
    cache_directory, filename = Path(torch.hub.get_dir(), "checkpoints"), PurePosixPath(urlsplit(url).path).name
    path = cache_directory / f"{hashlib.sha256(url.encode()).hexdigest()[:16]}-{filename}"
    try:
        if not path.is_file():
            cache_directory.mkdir(parents=True, exist_ok=True)
            torch.hub.download_url_to_file(url, str(path))
    except OSError as error:
        path = cache_directory / filename
        if isinstance(error, HTTPError) or not path.is_file():
            raise MMEdgeError(f"Cannot read the checkpoint {url}: {error.strerror or error}") from error
        print_log(f"Cannot download {url}. Using {path}, which has the same filename.", "current", logging.WARNING)
    return path


def load_from_http(url: str, map_location: Any = "cpu") -> dict[str, Any]:
    """Download `url` to the torch hub cache, unless it is already cached, and load it."""
    if not is_main_process():
        barrier()  # wait for the main process to fill the cache
    path = _download_checkpoint(url)
    if is_main_process():
        barrier()
    return _read_checkpoint(url, path, map_location)


def apply_patch() -> None:
    CheckpointLoader.register_scheme("", load_from_local, force=True)
    CheckpointLoader.register_scheme(("http://", "https://"), load_from_http, force=True)
