"""Machine-specific results, stored in the user's cache directory."""

import hashlib
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from mmedge.utils.files import write_atomically


def get_cache_path(kind: str, *key: str | bytes) -> Path:
    """Return the path of the cache entry for `key`, in the subdirectory `kind`."""
    digest = hashlib.sha256()
    for part in key:
        digest.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
    return user_cache_path("mmedge") / kind / digest.hexdigest()


def write_cache_file(path: Path, content: bytes) -> None:
    """Write `content` to `path`. An OSError is ignored, because a cache miss only slows the next startup."""
    with suppress(OSError), write_atomically(path) as temporary_path:
        temporary_path.write_bytes(content)
