"""Removal of credentials from messages."""

import pytest

from mmedge.utils.redaction import redact_credentials


@pytest.mark.parametrize(
    "url",
    [
        "rtsp://cam.example/Qm7xT2vLp9",
        "rstp://cam.example/live/Qm7xT2vLp9",
        "site/rtsps:/cam.example/Qm7xT2vLp9",
        "rtsp//cam.example/Qm7xT2vLp9",
        "--source=https://cam.example/Qm7xT2vLp9/index.m3u8",
        "cam.example:554/Qm7xT2vLp9",
        "192.0.2.1/Qm7xT2vLp9",
        "cam.example/live?key=Qm7xT2vLp9",
    ],
)
def test_redaction_removes_token(url):
    message = redact_credentials(f"Cannot read {url}")
    assert message.startswith("Cannot read ") and "Qm7x" not in message


@pytest.mark.parametrize(
    "text", ["clips/192.0.2.1/a.mp4", "clips/08:30.mp4", "mmedge://bundled", "http://localhost:80"]
)
def test_redaction_keeps_text_without_credentials(text):
    assert redact_credentials(f"Cannot read {text}") == f"Cannot read {text}"
