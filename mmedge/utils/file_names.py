"""File names that are not valid UTF-8, such as those of a zip archive that was created on Windows."""

import re
from urllib.parse import quote

_UNDECODABLE_PATTERN = re.compile(r"[\udc80-\udcff]+")


def escape_undecodable_bytes(text: str) -> str:
    """Percent-encode the file name bytes in `text` that Python decoded to surrogates, which UTF-8 cannot encode."""
    return _UNDECODABLE_PATTERN.sub(lambda match: quote(match[0], errors="surrogateescape"), text)
