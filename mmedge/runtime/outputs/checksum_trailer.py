"""A checksum at the end of an output file. It shows that `mmedge run` wrote the file, and that nobody edited it."""

import hashlib
import os
from pathlib import Path
from typing import BinaryIO, NamedTuple

_LABEL = b"mmedge run sha256:"
_DIGEST_LENGTH = 64  # hexadecimal digits
_CHUNK_BYTES = 2**20


class ChecksumTrailer(NamedTuple):
    """`prefix` and `suffix` enclose the checksum, so that readers of the file's format skip it."""

    prefix: bytes
    suffix: bytes = b""

    def append_checksum(self, path: Path) -> None:
        if path.is_file():  # a pipe cannot be read back
            with path.open("r+b") as file:
                file.write(self._compute_trailer(file, os.fstat(file.fileno()).st_size))

    def has_valid_checksum(self, path: Path) -> bool:
        start = self.prefix + _LABEL
        with path.open("rb") as file:
            content_size = max(os.fstat(file.fileno()).st_size - len(start) - _DIGEST_LENGTH - len(self.suffix), 0)
            file.seek(content_size)
            trailer = file.read()
            return trailer.startswith(start) and trailer == self._compute_trailer(file, content_size)

    def _compute_trailer(self, file: BinaryIO, content_size: int) -> bytes:
        digest = hashlib.sha256()
        file.seek(0)
        for offset in range(0, content_size, _CHUNK_BYTES):
            digest.update(file.read(min(_CHUNK_BYTES, content_size - offset)))
        return self.prefix + _LABEL + digest.hexdigest().encode() + self.suffix


XML_TRAILER = ChecksumTrailer(b"<!-- ", b" -->\n")
MP4_TRAILER = ChecksumTrailer((8 + len(_LABEL) + _DIGEST_LENGTH).to_bytes(4) + b"free")  # a box: its size and type
