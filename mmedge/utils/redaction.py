"""Removal of credentials from messages."""

import re

# Matches a URL, even a malformed one, and all text after it, because a password can contain spaces and quotes.
_URL_TO_END_PATTERN = re.compile(
    r"""
    (?<![^\s/'"`=]) (?:
        (?:rtsp|rtmp|http|mqtt)s?(?:://?|//) | \w+://
        | [^\s/:]*:\S*@ | [^\s/]*(?:pass\w*|pwd|token)= | [^\s?]*\?\w+=
        | [\w.-]+:\d+(?=/) | (?<!/)\d+(?:\.\d+){3}(?=/)  # a host without a scheme
    ) (?P<rest>.*)
    """,
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_MAX_MESSAGE_LENGTH = 1000
_CREDENTIAL_MARKER_PATTERN = re.compile(r"[@?=]")
_PATH_PATTERN = re.compile(r"/[^\s/]")  # any segment of a path can be an access token


def redact_credentials(message: str) -> str:
    """Return `message`, which may echo user input, truncated at the first URL that could contain credentials."""

    def redact_url(match: re.Match[str]) -> str:
        is_sensitive = _CREDENTIAL_MARKER_PATTERN.search(match[0]) or _PATH_PATTERN.search(match["rest"])
        return "(URL redacted)" if is_sensitive else match[0]

    return _URL_TO_END_PATTERN.sub(redact_url, message[:_MAX_MESSAGE_LENGTH])
