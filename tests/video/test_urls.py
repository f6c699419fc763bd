"""Display names of source URLs."""

import random
import string

import pytest

from mmedge.video.urls import get_display_name

ORIGIN = "rtsp://cam.example:554"


@pytest.mark.parametrize(
    "path",
    ["", "/", "/stream1", "/Streaming/Channels/101", "/h264Preview_01_main", "/axis-media/media.amp", "/hall/live.sdp"],
)
def test_display_name_keeps_conventional_path(path):
    assert get_display_name(ORIGIN + path) == ORIGIN + path


@pytest.mark.parametrize("alphabet", [string.ascii_letters + string.digits, string.ascii_lowercase, string.digits])
@pytest.mark.parametrize("template", ["/{}", "/live/{}/stream1", "/cam_{}.m3u8", "/live?id={}", "/live;id={}"])
def test_display_name_omits_token(template, alphabet):
    generator = random.Random(0)
    for length in range(6, 64):
        token = "".join(generator.choices(alphabet, k=length))
        assert token[:5] not in get_display_name(ORIGIN + template.format(token))


def test_display_names_differ_if_only_tokens_do():
    assert get_display_name(f"{ORIGIN}/live/Qm7xT2vLp9") != get_display_name(f"{ORIGIN}/live/Rb4nW8kJd3")
