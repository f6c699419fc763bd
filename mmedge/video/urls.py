"""Classification and validation of source URLs, and display names without credentials."""

import hashlib
import os
import re
import string
from contextlib import suppress
from itertools import takewhile
from urllib.parse import quote, urlsplit

from mmedge.utils.errors import MMEdgeError

DEFAULT_PORTS = {"rtsp": 554, "rtsps": 322, "http": 80, "https": 443}
_URL_PATTERN = re.compile(
    r"(?P<scheme>[a-z][a-z0-9+.-]*)://(?P<authority>[^/?#]*)(?P<rest>.*)", re.IGNORECASE | re.DOTALL
)
_HOST_PATTERN = re.compile(r"(\[[0-9a-f:]+\]|[\w.-]+)(:\d{1,5})?", re.IGNORECASE)
_SAFE_PATH_PATTERN = re.compile(r"(/[\w.~-]*)*", re.ASCII)
_WEBCAM_PATTERN = re.compile(r"\d{1,2}|/dev/video\d+|/dev/v4l/.+")
_USERINFO_SAFE_CHARACTERS = string.punctuation.replace("[", "").replace("]", "")  # `urlsplit` rejects brackets
# The words in the stream paths of common cameras and servers. A segment with other text may be an access token.
_PATH_WORDS = """
    amp api av avc avi axis back bin cam camera cgi ch channel channels clip default door entrance flv front garage
    garden h264 h265 hd hevc high hls index isapi jpeg jpg kitchen live lobby low m3u8 main master media mjpeg mjpg mkv
    mov mp4 mpeg office onvif parking playlist preview primary profile realmonitor room rtsp sd sdp secondary smp stream
    streaming streams sub track tracks ts unicast video videos webm yard
"""
_PATH_WORD_PATTERN = re.compile("|".join(sorted(_PATH_WORDS.split(), key=len, reverse=True)), re.IGNORECASE)
_SHORT_WORD_PATTERN = re.compile(r"[a-z]{1,4}\d?")
_MAX_SEGMENT_LENGTH = 40
_DIGEST_LENGTH = 4  # hexadecimal digits; too few to identify a token


def is_url(source: str) -> bool:
    return bool(_URL_PATTERN.fullmatch(source))


def is_live_source(source: str) -> bool:
    return is_url(source) or bool(_WEBCAM_PATTERN.fullmatch(source))


def is_webcam_index(source: str) -> bool:
    return source.isdigit() and is_live_source(source)


def get_device_path(webcam: str) -> str:
    return f"/dev/video{int(webcam)}" if webcam.isdigit() else webcam


def validate_url(source: str, subject: str = "A camera URL") -> str:
    """Return `source` with its scheme in lower case, as FFmpeg requires. Raise if it is not a valid URL."""
    scheme, _, rest = source.partition("://")
    if scheme.lower() not in DEFAULT_PORTS:
        raise MMEdgeError(f"{subject} must start with one of {', '.join(DEFAULT_PORTS)}, got {scheme[:10]}.")
    if (match := _URL_PATTERN.fullmatch(source)) and not re.search(r"[\s\0]", rest):
        userinfo, separator, host = match["authority"].rpartition("@")
        userinfo = quote(userinfo, safe=_USERINFO_SAFE_CHARACTERS, errors="surrogateescape")
        url = f"{scheme.lower()}://{userinfo}{separator}{host}{match['rest']}"
        with suppress(ValueError):  # its message can quote the password
            if _HOST_PATTERN.fullmatch(host) and urlsplit(url).port != 0:
                return url
    raise MMEdgeError(
        f"{subject} has no valid host, or contains whitespace. "
        "In a password, write / as %2F, ? as %3F, # as %23 and a space as %20."
    )


def get_display_name(source: str) -> str:
    """Return a name for `source` that contains no credentials.

    Cameras accept passwords and tokens before the host, in the query and in the path, so only the parts that cannot be
    one are kept. The path from its first unconventional segment is replaced by a digest, which tells cameras apart.
    """
    if not (match := _URL_PATTERN.fullmatch(source)):
        return get_device_path(source) if is_live_source(source) else source
    if "@" in match["rest"]:  # the "host" may be the start of a password that contains a slash
        return "camera"
    path = re.split("[?#]", match["rest"])[0]
    safe_prefix = _SAFE_PATH_PATTERN.match(match["rest"])
    if safe_prefix and safe_prefix[0] != path:
        path = safe_prefix[0].rpartition("/")[0] + "/"
    # A password can be weak enough to guess from a digest, so one with a label is omitted.
    segments = re.split(r"(?i)(?<=/)[^/]*(?:pass|pwd|token|key|auth)", path)[0].split("/")
    public_segments = list(takewhile(_is_conventional_segment, segments))
    if private_segments := segments[len(public_segments) :]:
        digest = hashlib.sha256(os.fsencode("/".join(private_segments))).hexdigest()
        public_segments.append(f"~{digest[:_DIGEST_LENGTH]}")
    return f"{match['scheme'].lower()}://{match['authority'].rpartition('@')[2]}{'/'.join(public_segments)}"


def _is_conventional_segment(segment: str) -> bool:
    """Return whether `segment` is one short word, or consists of `_PATH_WORDS` and at most two short numbers."""
    if len(segment) > _MAX_SEGMENT_LENGTH:
        return False
    if _SHORT_WORD_PATTERN.fullmatch(segment):
        return True
    numbers = re.findall(r"\d+", _PATH_WORD_PATTERN.sub(" ", segment))
    has_short_numbers = len(numbers) <= 2 and all(len(number) <= 3 for number in numbers)
    return has_short_numbers and not _PATH_WORD_PATTERN.sub("", segment).strip("0123456789._-")
