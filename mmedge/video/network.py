"""Opening of URLs and webcams with FFmpeg."""

import errno
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, NamedTuple

import av
from av.container import InputContainer

from mmedge.utils.errors import MMEdgeError
from mmedge.utils.tls import TlsConfig
from mmedge.video.reader import VideoFile
from mmedge.video.relay.base import AuthenticationError, Relay, StreamError
from mmedge.video.relay.http import HttpRelay
from mmedge.video.relay.rtsp import RtspRelay
from mmedge.video.urls import get_device_path, is_url

Transport = Literal["auto", "tcp", "udp"]  # of RTSP; "auto" tries TCP first, because UDP can lose packets

_PROBE_OPTIONS = {"analyzeduration": "500000", "fpsprobesize": "0"}  # the duration is in microseconds
# The whitelists omit `tls`, so that only a relay can make a TLS connection, and `file`, which a playlist could name.
_HTTP_OPTIONS = _PROBE_OPTIONS | {
    "protocol_whitelist": "http,tcp,crypto",
    "http_proxy": "none",  # any value that is not a URL overrides the environment variable
    "http_persistent": "0",  # a relay serves one request per connection
}
_RTSP_OPTIONS = _PROBE_OPTIONS | {
    "protocol_whitelist": "tcp,rtp,udp",
    "allowed_media_types": "video",
    "rtsp_flags": "filter_src",  # accept UDP packets only from the camera
}
_RELAYED_RTSP_OPTIONS = _RTSP_OPTIONS | {"protocol_whitelist": "tcp,rtsp", "rtsp_transport": "tcp"}  # allows redirects
# Servers that lack the TCP transport do not all answer with status 461, which FFmpeg reports as EPROTONOSUPPORT.
_TRANSPORT_ERRORS = av.InvalidDataError, av.HTTPBadRequestError, av.HTTPOtherClientError, av.HTTPServerError
_LIVE_START_SEGMENTS = 3  # FFmpeg joins a live playlist this many segments before its end
_PLAYLIST_WAIT_SEGMENTS = 2  # FFmpeg can wait this many segment durations for a playlist to grow


@dataclass(frozen=True, repr=False)  # the URLs can contain passwords
class StreamConfig:
    url: str  # or a webcam
    timeout: float  # seconds without data
    transport: Transport = "auto"
    tls: TlsConfig = field(default_factory=TlsConfig)
    proxy: str | None = None


class OpenedStream(NamedTuple):
    container: InputContainer
    is_complete_file: bool


@contextmanager
def open_stream(config: StreamConfig, rewind: bool = False) -> Iterator[OpenedStream]:
    """Yield the opened stream. Every failure to open or read it raises `StreamError`.

    With `rewind`, a playlist that has no end tag but does not grow is a recording, and is read from its first segment.
    FFmpeg skips an HLS segment that it cannot fetch, so the failure of a relay's connection is also raised on exit.
    """
    relay = None
    with ExitStack() as exit_stack:
        try:
            if relay := _create_relay(config):
                exit_stack.enter_context(closing(relay))
            with _open_container(config, relay, rewind) as container:
                yield OpenedStream(container, _is_complete_file(container, relay))
        except (av.FFmpegError, OSError) as error:
            raise (relay and relay.get_error()) or _convert_error(error) from None
        if relay and (relay_error := relay.get_error()):
            raise relay_error


def _create_relay(config: StreamConfig) -> Relay | None:
    arguments = config.url, config.timeout, config.tls, config.proxy
    if config.url.startswith("http"):  # plain HTTP too, because it can refer to HTTPS
        return HttpRelay(*arguments)
    if config.url.startswith("rtsps") or (config.url.startswith("rtsp") and config.proxy):
        return RtspRelay(*arguments)
    return None


def _open_container(config: StreamConfig, relay: Relay | None, rewind: bool) -> InputContainer:
    if isinstance(relay, HttpRelay):
        return _open_http(relay, config.timeout, rewind)
    if relay:
        return av.open(relay.local_url, options=_RELAYED_RTSP_OPTIONS, timeout=config.timeout)
    if is_url(config.url):
        return _open_rtsp(config.url, config.timeout, config.transport)
    return av.open(get_device_path(config.url), format="v4l2", timeout=config.timeout)


def _open_http(relay: HttpRelay, timeout: float, rewind: bool) -> InputContainer:
    container = av.open(relay.local_url, options=_HTTP_OPTIONS, timeout=timeout)
    if (playlist := relay.playlist) is None or playlist.has_end_tag:
        return container
    container.close()  # the timeout of an open container cannot be changed
    wait_seconds = _PLAYLIST_WAIT_SEGMENTS * playlist.segment_seconds
    open_playlist = partial(av.open, relay.local_url, "r", timeout=(timeout, timeout + wait_seconds))
    if rewind and playlist.has_first_segment and playlist.segment_count > _LIVE_START_SEGMENTS:
        time.sleep(wait_seconds)
        container = open_playlist(options=_HTTP_OPTIONS)
        if relay.playlist != playlist:
            return container
        container.close()
        return open_playlist(options=_HTTP_OPTIONS | {"live_start_index": "0"})
    return open_playlist(options=_HTTP_OPTIONS)


def _is_complete_file(container: InputContainer, relay: Relay | None) -> bool:
    """A duration does not suffice: FFmpeg also gives one to a growing playlist and to a live fragmented MP4."""
    if not isinstance(relay, HttpRelay):
        return False
    if relay.playlist:
        return relay.playlist.has_end_tag
    is_fragmented = "mp4" in container.format.name and not any(stream.frames for stream in container.streams)
    return bool(container.duration) and not (is_fragmented and (container.size or 0) <= 0)


def _open_rtsp(url: str, timeout: float, transport: Transport) -> InputContainer:
    if transport != "auto":
        return av.open(url, options=_RTSP_OPTIONS | {"rtsp_transport": transport}, timeout=timeout)
    try:
        return _open_rtsp(url, timeout, "tcp")
    except av.FFmpegError as error:
        if error.errno != errno.EPROTONOSUPPORT and not isinstance(error, _TRANSPORT_ERRORS):
            raise
    return _open_rtsp(url, timeout, "udp")


def _convert_error(error: av.FFmpegError | OSError) -> StreamError:
    """Return the reason for `error`, whose own message contains the URL and its password."""
    if isinstance(error, av.ExitError):
        return StreamError("the connection timed out")
    if error.errno == errno.EPROTONOSUPPORT:
        return StreamError("the camera does not support the RTSP `transport`")
    error_type = AuthenticationError if isinstance(error, av.HTTPUnauthorizedError) else StreamError
    return error_type(error.strerror or "failed")


class RemoteVideoFile(VideoFile):
    """A complete video file behind a URL. It is read like a local file, so no frame is dropped."""

    def __init__(self, config: StreamConfig, name: str, fps: float | None) -> None:
        self._config = config
        self._exit_stack = ExitStack()
        super().__init__(name, fps)  # type: ignore[arg-type]

    @contextmanager
    def _report_stream_errors(self) -> Iterator[None]:
        try:
            yield
        except StreamError as error:
            raise MMEdgeError(f"Cannot read the video {self.path}: {error}.") from None

    def _open_container(self) -> InputContainer:
        with self._report_stream_errors():
            return self._exit_stack.enter_context(open_stream(self._config)).container

    def close(self) -> None:
        with self._report_stream_errors(), self._exit_stack:
            super().close()
