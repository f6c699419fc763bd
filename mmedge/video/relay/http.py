"""Relays HTTP requests, and rewrites the URLs in redirects and HLS playlists to pass through the relay too."""

import re
import socket
import string
from contextlib import closing
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPResponse, parse_headers
from typing import NamedTuple
from urllib.parse import quote, urljoin, urlsplit

from mmedge.utils.tls import TlsConfig
from mmedge.video.relay.base import CHUNK_BYTES, Origin, Relay, StreamError

_HEADER_ENCODING = "latin-1"  # maps every byte to a character
_HOP_BY_HOP_HEADERS = {"connection", "keep-alive", "transfer-encoding"}
_PLAYLIST_SIGNATURE = b"#EXTM3U"
_MAX_PLAYLIST_BYTES = 2**24
_PLAYLIST_URL_PATTERN = re.compile(r'(?<=URI=")[^"\r\n]+|^[^#\s][^\r\n]*', re.MULTILINE)
_TARGET_DURATION_PATTERN = re.compile(r"^#EXT-X-TARGETDURATION:(\d{1,3})\b", re.MULTILINE)
_LATER_SEQUENCE_PATTERN = re.compile(r"^#EXT-X-MEDIA-SEQUENCE:(?![01]\b)", re.MULTILINE)
_COOKIE_SCOPE_PATTERN = re.compile(r";\s*(?:domain=\.?(?P<domain>[^;]*)|secure\s*(?=;|$))", re.IGNORECASE)


class Playlist(NamedTuple):
    segment_seconds: int  # the maximum
    segment_count: int
    has_first_segment: bool
    has_end_tag: bool


class HttpRelay(Relay):
    scheme = "http"

    def __init__(self, url: str, timeout: float, tls: TlsConfig, proxy: str | None) -> None:
        self.playlist: Playlist | None = None  # the latest HLS media playlist that was relayed
        self._cookie_domains: dict[str, str] = {}  # by name; to FFmpeg every origin has the same host
        super().__init__(url, timeout, tls, proxy)

    def _forward_connection(self, client: socket.socket, origin: Origin) -> None:
        client.settimeout(self._timeout)
        with client.makefile("rb") as request:
            method, target, _ = request.readline(CHUNK_BYTES).split()
            headers = {name.title(): value for name, value in parse_headers(request).items()}
        client.settimeout(None)  # FFmpeg reads only as fast as the frames are consumed
        path = quote(target, safe=string.punctuation)
        headers |= {"Host": origin.authority, "Connection": "close"}
        if cookies := self._select_cookies(headers.pop("Cookie", ""), origin):
            headers["Cookie"] = cookies
        if self._proxy and not origin.uses_tls:
            path, headers = f"http://{origin.authority}{path}", headers | self._get_proxy_headers()
        with closing(HTTPConnection(origin.host, origin.port)) as connection:
            connection.sock = self._connect_origin(origin)
            connection.request(method.decode(), path, headers=headers)
            try:
                response = connection.getresponse()
            except (HTTPException, ConnectionError):
                raise StreamError("the server sent no valid HTTP response") from None
            with response:
                self._forward_response(response, client, origin)

    def _forward_response(self, response: HTTPResponse, client: socket.socket, origin: Origin) -> None:
        status, body = response.status, b""
        headers = [
            (name, self._rewrite_header(name.lower(), value, origin))
            for name, value in response.getheaders()
            if name.lower() not in _HOP_BY_HOP_HEADERS
        ]
        if (
            status < HTTPStatus.MULTIPLE_CHOICES
            and (body := response.read(len(_PLAYLIST_SIGNATURE))) == _PLAYLIST_SIGNATURE
        ):
            status, body = HTTPStatus.OK, self._rewrite_playlist(body + response.read(_MAX_PLAYLIST_BYTES), origin)
            headers = [header for header in headers if header[0].lower() not in ("content-length", "content-range")]
            headers.append(("Content-Length", str(len(body))))
        lines = [f"HTTP/1.1 {status:d} {response.reason}", "Connection: close", *map(": ".join, headers), "", ""]
        client.sendall("\r\n".join(lines).encode(_HEADER_ENCODING) + body)
        while chunk := response.read1(CHUNK_BYTES):
            client.sendall(chunk)

    def _rewrite_header(self, name: str, value: str, origin: Origin) -> str:
        if name == "location":
            return self._rewrite_url(value, origin)
        if name == "set-cookie":
            domains = filter(None, _COOKIE_SCOPE_PATTERN.findall(value))
            self._cookie_domains[value.partition("=")[0].strip()] = next(domains, origin.host).strip().lower()
            return _COOKIE_SCOPE_PATTERN.sub("", value)
        return value

    def _select_cookies(self, cookies: str, origin: Origin) -> str:
        """Return those of `cookies` whose domain includes `origin`."""
        return "; ".join(
            cookie
            for cookie in map(str.strip, cookies.split(";"))
            if f".{origin.host}".endswith(f".{self._cookie_domains.get(cookie.partition('=')[0])}")
        )

    def _rewrite_playlist(self, content: bytes, origin: Origin) -> bytes:
        if len(content) > _MAX_PLAYLIST_BYTES:
            raise StreamError(f"the playlist exceeds the size limit of {_MAX_PLAYLIST_BYTES >> 20} MB")
        playlist = content.decode(_HEADER_ENCODING)
        if match := _TARGET_DURATION_PATTERN.search(playlist):
            self.playlist = Playlist(
                segment_seconds=int(match[1]),
                segment_count=playlist.count("#EXTINF"),
                has_first_segment=not _LATER_SEQUENCE_PATTERN.search(playlist),
                has_end_tag="#EXT-X-ENDLIST" in playlist,
            )
        playlist = _PLAYLIST_URL_PATTERN.sub(lambda match: self._rewrite_url(match[0], origin), playlist)
        return playlist.encode(_HEADER_ENCODING)

    def _rewrite_url(self, url: str, origin: Origin) -> str:
        """Return `url` for FFmpeg, which resolves a relative one against the relay's URL."""
        parts = urlsplit(url)
        if not parts.netloc or parts.scheme not in ("", "http", "https"):  # FFmpeg is denied other protocols
            return url
        return self._get_local_url(urljoin(f"{origin.scheme}://{origin.authority}", url))
