"""TLS verification, proxies and RTSP transports, against servers on the loopback interface."""

import subprocess
import threading
from base64 import b64encode
from contextlib import ExitStack, suppress
from itertools import islice

import pytest
from certificates import write_certificates
from live_sources import CAMERA_ENCODING, PASSWORD, start_server
from loopback import RtspServer, find_executable, find_free_port, wait_until
from recording_servers import RecordingProxy, RecordingServer
from video_files import decode_frame_number, write_numbered_video

from mmedge.utils.errors import MMEdgeError
from mmedge.utils.tls import TlsConfig
from mmedge.video.network import RemoteVideoFile, StreamConfig, open_stream
from mmedge.video.relay.base import AuthenticationError, StreamError
from mmedge.video.urls import validate_url

ENCODED_CREDENTIALS = b64encode(f"admin:{PASSWORD}".encode()).decode()
FRAME_NUMBERS = list(range(30))
requires_programs = pytest.mark.skipif(
    not (find_executable("mediamtx") and find_executable("ffmpeg")), reason="needs `make programs`"
)


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    return write_certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture(scope="module")
def ca_config(certificates):
    return TlsConfig(ca_file=str(certificates.ca_file))


@pytest.fixture(scope="module")
def video_path(tmp_path_factory):
    return write_numbered_video(tmp_path_factory.mktemp("video") / "a.mkv", len(FRAME_NUMBERS), **CAMERA_ENCODING)


@pytest.fixture(scope="module")
def segment(tmp_path_factory):
    path = tmp_path_factory.mktemp("video") / "a.ts"
    return write_numbered_video(path, len(FRAME_NUMBERS), **CAMERA_ENCODING).read_bytes()


@pytest.fixture
def exit_stack():
    with ExitStack() as exit_stack:
        yield exit_stack


@pytest.fixture
def serve(exit_stack):
    return lambda *arguments, **options: exit_stack.enter_context(RecordingServer(*arguments, **options))


def read_frame_numbers(url, **settings):
    with RemoteVideoFile(StreamConfig(url, 60, **settings), "camera", None) as video:
        return [decode_frame_number(frame.to_rgb()) for frame in video]


def capture_stream_error(url, **settings):
    with pytest.raises(StreamError) as error, open_stream(StreamConfig(url, 60, **settings)):
        pass
    return error.value


def wait_for_frames(url, **settings):
    def decode_frames():
        with suppress(StreamError), open_stream(StreamConfig(url, 60, **settings)) as stream:
            return len(list(islice(stream.container.decode(video=0), 3))) == 3

    wait_until(decode_frames)  # the publisher may not have connected yet


def build_playlist(*segment_urls):
    entries = "".join(f"#EXTINF:2,\n{url}\n" for url in segment_urls)
    return f"#EXTM3U\n#EXT-X-TARGETDURATION:2\n{entries}#EXT-X-ENDLIST\n".encode()


@pytest.mark.parametrize("protocol", ["http", "rtsp"])
@pytest.mark.parametrize(
    ("certificate_name", "setting", "expected_reason"),
    [
        ("trusted", None, "local issuer"),
        ("unknown", "ca_file", "local issuer"),
        ("wrong_host", "ca_file", "IP address mismatch"),
        ("unknown", "fingerprint", "does not match `fingerprint`"),
    ],
)
def test_untrusted_server_receives_no_request(
    protocol, certificate_name, setting, expected_reason, certificates, serve
):
    certificate = getattr(certificates, certificate_name)
    values = dict(ca_file=str(certificates.ca_file), fingerprint=certificates.trusted.fingerprint)
    tls = TlsConfig(**{setting: values[setting]} if setting else {})
    server = serve(protocol, certificate, requires_password=True)
    error = capture_stream_error(server.get_url("/a", PASSWORD), tls=tls)
    assert not server.requests
    assert isinstance(error, AuthenticationError) and PASSWORD not in str(error)
    for expected in (expected_reason, f"tls: {{fingerprint: {certificate.fingerprint}}}", "ca_file", "verify: false"):
        assert expected in str(error)


@pytest.mark.parametrize("protocol", ["http", "rtsp"])
@pytest.mark.parametrize("setting", ["system", "ca_file", "fingerprint", "verify"])
def test_trusted_server_receives_password(protocol, setting, certificates, ca_config, serve, monkeypatch):
    certificate, tls = dict(
        system=(certificates.trusted, TlsConfig()),
        ca_file=(certificates.trusted, ca_config),
        fingerprint=(certificates.wrong_host, TlsConfig(fingerprint=certificates.wrong_host.fingerprint.upper())),
        verify=(certificates.unknown, TlsConfig(verify=False)),
    )[setting]
    if setting == "system":
        monkeypatch.setenv("SSL_CERT_FILE", str(certificates.ca_file))
    server = serve(protocol, certificate, requires_password=True)
    assert "404" in str(capture_stream_error(server.get_url("/a", PASSWORD), tls=tls))
    assert ENCODED_CREDENTIALS in server.requests[-1]


def test_password_with_special_characters_is_unchanged(serve):
    server, password = serve(requires_password=True), "[a]@:+é\u2100"
    capture_stream_error(validate_url(server.get_url("/a", password)))
    assert b64encode(f"admin:{password}".encode()).decode() in server.requests[-1]


def test_fingerprint_is_checked_on_connection_that_carries_password(certificates, serve):
    server = serve("http", certificates.trusted, requires_password=True)
    send_response = server.send_response

    def replace_certificate(*arguments):
        server.certificate = certificates.unknown
        return send_response(*arguments)

    server.send_response = replace_certificate
    tls = TlsConfig(fingerprint=certificates.trusted.fingerprint)
    assert "does not match" in str(capture_stream_error(server.get_url("/a", PASSWORD), tls=tls))
    assert len(server.requests) == 1 and ENCODED_CREDENTIALS not in server.requests[0]


@pytest.mark.parametrize("protocol", ["http", "rtsp"])
@pytest.mark.parametrize("certificate_name", ["trusted", "unknown", "wrong_host", "none"])
def test_redirect_is_followed_only_to_trusted_server(protocol, certificate_name, certificates, ca_config, serve):
    target = serve(protocol, getattr(certificates, certificate_name, None))
    server = serve(protocol, certificates.trusted, {"/a": target.get_url("/b")}, requires_password=True)
    error = capture_stream_error(server.get_url("/a", PASSWORD), tls=ca_config)
    assert bool(target.requests) == (certificate_name == "trusted")
    assert dict(trusted="404", none="has no TLS").get(certificate_name, "is not trusted") in str(error)


def test_http_redirect_to_https_is_verified(certificates, ca_config, video_path, serve):
    target = serve("http", certificates.trusted, {"/b.mkv": video_path.read_bytes()})
    url = serve(routes={"/a": target.get_url("/b.mkv")}, requires_password=True).get_url("/a", PASSWORD)
    with pytest.raises(MMEdgeError, match="is not trusted"):
        read_frame_numbers(url)
    assert not target.requests
    assert read_frame_numbers(url, tls=ca_config) == FRAME_NUMBERS
    assert ENCODED_CREDENTIALS not in "".join(target.requests)
    assert f"Host: 127.0.0.1:{target.server_address[1]}" in target.requests[0]


@pytest.mark.parametrize("certificate_name", ["trusted", "unknown", "wrong_host", "none"])
def test_hls_segment_is_fetched_only_from_trusted_server(certificate_name, certificates, ca_config, segment, serve):
    target = serve("http", getattr(certificates, certificate_name, None), {"/b.ts": segment})
    routes = {"/a.m3u8": build_playlist("a.ts", target.get_url("/b.ts")), "/a.ts": segment}
    url = serve("http", certificates.trusted, routes, requires_password=True).get_url("/a.m3u8", PASSWORD)
    if certificate_name == "trusted":
        assert read_frame_numbers(url, tls=ca_config) == FRAME_NUMBERS * 2
    else:
        with pytest.raises(MMEdgeError, match=r"is not trusted|has no TLS"):
            read_frame_numbers(url, tls=ca_config)
        assert not target.requests


def test_cookie_is_sent_only_to_its_host(segment, serve):
    server = serve(routes={"/a.ts": segment})
    server.routes["/a.m3u8"] = build_playlist("a.ts", server.get_url("/a.ts").replace("127.0.0.1", "localhost"))
    read_frame_numbers(server.get_url("/a.m3u8"))
    assert [("session=1" in request, "localhost" in request) for request in server.requests[1:]] == [
        (True, False),
        (False, True),
    ]


@pytest.mark.parametrize("uses_proxy", [False, True])
@pytest.mark.parametrize(("protocol", "uses_tls"), [("http", False), ("http", True), ("rtsp", False), ("rtsp", True)])
def test_only_configured_proxy_is_used(
    protocol, uses_tls, uses_proxy, certificates, ca_config, segment, serve, exit_stack, monkeypatch
):
    environment_proxy, site_proxy = serve(), exit_stack.enter_context(RecordingProxy())
    for name in ("http_proxy", "https_proxy"):
        monkeypatch.setenv(name, environment_proxy.get_url())
    monkeypatch.delenv("no_proxy", raising=False)
    server = serve(protocol, certificates.trusted if uses_tls else None)
    settings = dict(tls=ca_config, proxy=site_proxy.get_url(password=PASSWORD) if uses_proxy else None)
    if protocol == "http":
        server.routes = {"/a.m3u8": build_playlist("a.ts"), "/a.ts": segment}
        assert read_frame_numbers(server.get_url("/a.m3u8"), **settings) == FRAME_NUMBERS
    else:
        assert "404" in str(capture_stream_error(server.get_url("/a"), **settings))
    assert server.requests and not environment_proxy.requests
    assert (ENCODED_CREDENTIALS in "".join(site_proxy.requests)) == uses_proxy


@pytest.mark.parametrize("scheme", ["http", "https", "rtsps"])
def test_failed_connection_reports_reason_and_leaves_no_thread(scheme):
    initial_threads = set(threading.enumerate())
    assert str(capture_stream_error(f"{scheme}://127.0.0.1:{find_free_port()}/a")) == "Connection refused"
    wait_until(lambda: initial_threads.issuperset(threading.enumerate()))


@requires_programs
def test_encrypted_hls_is_read(certificates, ca_config, video_path, serve, tmp_path):
    server = serve("http", certificates.trusted)
    options = "-c", "copy", "-hls_enc", "1", "a.m3u8"
    subprocess.run([find_executable("ffmpeg"), "-v", "error", "-i", video_path, *options], cwd=tmp_path, check=True)
    server.routes = {f"/{path.name}": path.read_bytes() for path in tmp_path.iterdir()}
    server.routes["/a.m3u8"] = server.routes["/a.m3u8"].replace(b'URI="', f'URI="{server.get_url("/")}'.encode())
    assert read_frame_numbers(server.get_url("/a.m3u8"), tls=ca_config) == FRAME_NUMBERS


@requires_programs
def test_rtsps_camera_is_read_with_password(certificates, ca_config, video_path, exit_stack, tmp_path):
    server = RtspServer(tmp_path, dict(a=video_path), PASSWORD, tls_files=certificates.trusted[:2])
    url = start_server(exit_stack, server).get_url("a")
    wait_for_frames(url, tls=ca_config)
    wait_for_frames(url, tls=TlsConfig(fingerprint=certificates.trusted.fingerprint))
    assert "is not trusted" in str(capture_stream_error(url))


@requires_programs
def test_transport_falls_back_to_udp(video_path, exit_stack, tmp_path):
    url = start_server(exit_stack, RtspServer(tmp_path, dict(a=video_path), transport="udp")).get_url("a")
    wait_for_frames(url)
    wait_for_frames(url, transport="udp")
    assert "`transport`" in str(capture_stream_error(url, transport="tcp"))
