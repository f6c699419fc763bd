"""The dashboard of a running service, in a headless browser."""

import io
import json
import os
import re
import socket
import subprocess
from contextlib import closing
from http.client import HTTPConnection

from commands import UNSAFE_HTML, require_executables
from live_sources import PASSWORD, start_server, start_service
from loopback import RtspServer, fetch_path, find_executable, find_free_port, wait_until
from PIL import Image

BROWSER_FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-sync",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--virtual-time-budget=1000",
    "--dump-dom",
)


def render_page(port, directory):
    flags = [*BROWSER_FLAGS, f"--user-data-dir={directory}/browser", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
    command = [find_executable("chromium"), *flags, f"http://127.0.0.1:{port}/"]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout


@require_executables("mediamtx", "ffmpeg", "chromium")
def test_dashboard_renders_cameras_and_serves_only_loopback(camera_video, exit_stack, tmp_path):
    server = start_server(exit_stack, RtspServer(tmp_path, dict(a=camera_video), PASSWORD))
    port, site_path = find_free_port(), tmp_path / "site.yaml"
    site_path.write_text(json.dumps(dict(cameras={UNSAFE_HTML: server.get_url("absent")})))
    start_service(exit_stack, tmp_path, server.get_url("a"), "--site", site_path, "--web", port, "--threshold", 0.3)
    wait_until(lambda: b'"start"' in fetch_path(port, "/status.json"))
    assert Image.open(io.BytesIO(fetch_path(port, "/cameras/1.jpg"))).size == (384, 288)
    expected_keys = ["name", "up", "problem", "analysed", "dropped", "damaged", "outages", "fps", "lag"]
    assert list(json.loads(fetch_path(port, "/status.json"))["cameras"][0]) == expected_keys

    page = render_page(port, tmp_path)
    assert re.search(rf"rtsp://127.0.0.1:{server.port}/a</b><span>[\d.]+ frames/s, lag \d+ ms, \d+ dropped", page)
    assert 'src="cameras/1.jpg' in page and " starts</td>" in page and "Down: " in page
    assert "&lt;img src=x" in page and UNSAFE_HTML not in page and PASSWORD not in page

    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", "/status.json", headers=dict(Host="other.example"))
        assert connection.getresponse().status == 403
    with socket.socket() as probe:
        probe.bind(("127.0.0.2", port))  # raises EADDRINUSE if the dashboard listens on all addresses
