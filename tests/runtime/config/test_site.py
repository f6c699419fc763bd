"""Parsing of the site file, and redaction of passwords in source names and error messages."""

import re
from pathlib import Path

import numpy as np
import pytest
from commands import REPO, capture_cli_error
from hypothesis import given
from hypothesis import strategies as st
from live_sources import BACKEND_OPTIONS
from pictures import DEMO_CLIP

from mmedge.runtime.config.site import Rule, Site
from mmedge.utils.errors import MMEdgeError
from mmedge.video.urls import get_display_name

INVALID_SITES = {
    "unknown_field": ("camera: {a: 0}", "unknown field `camera`"),
    "duplicate_key": ("cameras:\n  a: 0\n  a: 1", "line 3: duplicate key"),
    "tab_indent": ("cameras:\n\ta: rtsp://u:hunter2@h", "line 2: invalid YAML syntax"),
    "alias": ("cameras: {a: &x 0, b: *x}", "aliases"),
    "deep_nesting": ("cameras: " + "[" * 5000, "nested too deeply"),
    "zone_in_pixels": ("cameras: {a: {url: 0, zones: {z: [[0, 0], [640, 0], [0, 1]]}}}", "Expected `float` <= 1"),
    "url_as_key": ("cameras: {a: {'rtsp://u:hunter2@h': 1}}", "unknown field"),
    "unset_variable": ("cameras: {a: 'rtsp://u:${UNSET_HERE}@h'}", "UNSET_HERE, which is not set"),
    "slash_in_password": ("cameras: {a: 'rtsp://u:hunter2/x@h'}", "write / as %2F"),
    "unsupported_scheme": ("cameras: {a: 'file://u:hunter2@h'}", "must start with one of rtsp"),
    "mistyped_url": ("cameras: {a: 'rtsp:/u:hunter2@h'}", "No such file"),
    "unknown_action": (f"cameras: {{a: {DEMO_CLIP}}}\nactions: [fal]", "Unknown action 'fal'"),
    "invalid_mqtt": (f"cameras: {{a: {DEMO_CLIP}}}\nmqtt: mqtt://u:hunter2/x@h", "The `mqtt` URL must match"),
    "invalid_web": (f"cameras: {{a: {DEMO_CLIP}}}\nweb: eighty", "PORT or HOST:PORT, such as 8080, got 'eighty'"),
    "url_as_web": (f"cameras: {{a: {DEMO_CLIP}}}\nweb: http://u:hunter2@h", "PORT or HOST:PORT"),
    "missing_scheme": ("cameras: {a: 'cam/video?user=u&password=hunter2'}", "No such file"),
    "long_path": ("cameras: {a: '" + "a:" * 400_000 + "'}", "too long"),
    "token_in_mistyped_url": ("cameras: {a: 'rtsp:/127.0.0.1/hunter2'}", "No such file"),
    "port_out_of_range": ("cameras: {a: 'rtsp://127.0.0.1:99999/hunter2'}", "no valid host"),
    "invalid_rotation": ("cameras: {a: {url: 0, rotation: 45}}", "0, 90, 180 or 270 degrees clockwise, got 45"),
    "empty_crop": ("cameras: {a: {url: 0, crop: [0.5, 0, 0.5, 1]}}", "x1 < x2 and y1 < y2"),
    "short_fingerprint": ("cameras: {a: {url: 0, tls: {fingerprint: abc}}}", "64 hexadecimal digits"),
    "conflicting_tls": ("mqtt_tls: {ca_file: a.pem, verify: false}", "Set only one of"),
    "missing_ca_file": ("cameras: {a: {url: 'rtsps://127.0.0.1', tls: {ca_file: a.pem}}}", "a.pem: No such file"),
    "invalid_ca_file": ("cameras: {a: {url: 'rtsps://127.0.0.1', tls: {ca_file: site.yaml}}}", "not a PEM file"),
    "tls_without_rtsps": ("cameras: {a: {url: 'rtsp://127.0.0.1', tls: {ca_file: a.pem}}}", "Use an rtsps:// URL"),
    "udp_with_tls": ("cameras: {a: {url: 'rtsps://127.0.0.1', transport: udp}}", "requires an rtsp:// URL"),
    "invalid_proxy": ("cameras: {a: 'http://127.0.0.1'}\nproxy: socks5://u:hunter2@127.0.0.1", "`proxy` must match"),
    "no_source": ("rate: 15", "No source was specified"),
    "empty": ("", "Expected `object`"),
}


@pytest.fixture
def blocked_connections(monkeypatch):
    """Fail instead of connecting, if an invalid camera or broker URL passes validation."""

    def fail_connection(*arguments, **options):
        raise AssertionError("Unexpected connection attempt.")

    monkeypatch.setattr("mmedge.runtime.sources.packet_reader.open_stream", fail_connection)
    monkeypatch.setattr("paho.mqtt.client.Client.connect_async", fail_connection)


def write_site_file(directory, text):
    path = directory / "site.yaml"
    path.write_text(text, "utf-8")
    return path


def test_read_accepts_documented_example(tmp_path, monkeypatch):
    monkeypatch.setenv("DOOR_PASSWORD", "hunter2")
    example = re.search(r"```yaml\n(.*?)```", (REPO / "docs/cameras.md").read_text(), re.S)[1]
    site = Site.read(write_site_file(tmp_path, example))
    door, *_ = site.resolve_sources()
    assert "hunter2" in door.url and door.zones and door.ignore
    assert "hunter2" not in repr((site, door))
    assert site.rules["fall"].threshold == 0.6
    assert site.events == str(tmp_path / "events.jsonl")


def test_read_disables_implicit_yaml_types(tmp_path):
    text = "\ufeffcameras:\r\n  no: 0\r\n  010: {url: RTSP://h/a, rate: 5}\r\nrate: '15'\r\nactions:\r\n  fall:\r\n"
    site = Site.read(write_site_file(tmp_path, text))
    expected = [("no", "/dev/video0", 15), ("010", "rtsp://h/a", 5)]
    assert [(source.name, source.url, source.rate) for source in site.resolve_sources()] == expected
    assert site.rules == dict(fall=Rule())


@pytest.mark.usefixtures("blocked_connections")
@pytest.mark.parametrize(("text", "expected_message"), INVALID_SITES.values(), ids=INVALID_SITES.keys())
def test_run_rejects_invalid_site_without_printing_password(text, expected_message, tmp_path):
    path = write_site_file(tmp_path, f"{text}\n")
    message = capture_cli_error("run", "--site", path, *BACKEND_OPTIONS, "--events", tmp_path / "events.jsonl")
    assert expected_message in message
    assert "hunter2" not in message
    assert list(tmp_path.iterdir()) == [path]


def test_read_does_not_execute_yaml_tags(tmp_path):
    with pytest.raises(MMEdgeError):
        Site.read(write_site_file(tmp_path, f"model: !!python/object/apply:os.mkdir ['{tmp_path}/created']"))
    assert not (tmp_path / "created").exists()


@given(
    st.text("@/:?#&=%!1", max_size=3),
    st.sampled_from(
        [
            "rtsp://admin:{}@cam.example:554/live",
            "http://cam.example/video.cgi?user=admin&pwd={}",
            "rtsp://cam.example/user=admin_password={}_channel=1.sdp",
            "rtsp://cam.example/live/password/{}",
        ]
    ),
)
def test_source_name_contains_no_part_of_password(special_characters, url_template):
    name = get_display_name(url_template.format(f"first{special_characters}second"))
    assert "first" not in name and "second" not in name


def test_resolve_sources_assigns_unique_redacted_names():
    expected_names = {
        "rtsp://a:b@cam.example:554/h264/ch1": "rtsp://cam.example:554/h264/ch1",
        "rtsp://cam.example/live?channel=1": "rtsp://cam.example/live",
        "rtsp://cam.example/live?channel=2": "rtsp://cam.example/live (2)",
        "0": "/dev/video0",
    }
    assert [source.name for source in Site().resolve_sources(list(expected_names))] == list(expected_names.values())


def test_site_accepts_same_values_as_site_file(tmp_path):
    fields = dict(
        cameras={"a": {"url": DEMO_CLIP, "rotation": 90, "crop": np.array([0, 0, 0.5, 1])}, 2: "/dev/video0"},
        actions={"walk": {"threshold": 0.6}, "run": None},
        web=8080,
        events=tmp_path / "events.jsonl",
    )
    text = (
        f"cameras: {{a: {{url: {DEMO_CLIP}, rotation: 90, crop: [0, 0, 0.5, 1]}}, 2: /dev/video0}}\n"
        "actions: {walk: {threshold: 0.6}, run: {}}\nweb: 8080\nevents: events.jsonl"
    )
    site, expected = Site(**fields), Site.read(write_site_file(tmp_path, text))
    assert site.resolve_sources() == expected.resolve_sources()
    assert (site.rules, site.web, site.events) == (expected.rules, "8080", expected.events)


@pytest.mark.parametrize(
    "fields",
    [dict(threshold=2), dict(rate=float("nan")), dict(web=True), dict(actions="walk"), dict(cameras={"a": object()})],
)
def test_site_rejects_invalid_value(fields):
    with pytest.raises(MMEdgeError, match=rf"The site is not valid: .* `\$\.{next(iter(fields))}"):
        Site(**fields)


def test_existing_path_takes_precedence_over_webcam_index(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for path in (Path("05/a.mp4"), Path("7"), Path("site/06/a.mp4")):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()

    def describe_sources(site, *urls):
        return [(source.name, Path(source.url), source.is_live) for source in site.resolve_sources(urls)]

    expected = [("05/a.mp4", Path("05/a.mp4"), False), ("7", Path("7"), False), ("/dev/video6", Path("06"), True)]
    assert describe_sources(Site(), "05", "7", "06") == expected
    site = Site.read(write_site_file(Path("site"), "cameras: {a: 05, b: 06}"))
    assert describe_sources(site) == [("a", Path("/dev/video5"), True), ("b/a.mp4", Path("site/06/a.mp4"), False)]


def test_read_resolves_connection_settings(tmp_path, monkeypatch):
    monkeypatch.setenv("PROXY_PORT", "3128")
    text = (
        "cameras: {a: 'http://127.0.0.1', b: {url: 'http://127.0.0.1', proxy: ''}}\n"
        "proxy: http://127.0.0.1:${PROXY_PORT}\nmqtt_tls: {ca_file: ca.pem}\ndata_directory: data"
    )
    site = Site.read(write_site_file(tmp_path, text))
    assert [source.proxy for source in site.resolve_sources()] == ["http://127.0.0.1:3128", ""]
    assert (site.mqtt_tls.ca_file, site.data_directory) == (str(tmp_path / "ca.pem"), str(tmp_path / "data"))
