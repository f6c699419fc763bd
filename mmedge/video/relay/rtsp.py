"""Relays an RTSP connection with interleaved media, and rewrites its redirects to pass through the relay too."""

import re
import selectors
import socket
import ssl

from mmedge.video.relay.base import CHUNK_BYTES, Origin, Relay, StreamError

_MAX_MESSAGE_BYTES = 2**20
_INTERLEAVED_HEADER_BYTES = 4  # "$", the channel and a 16-bit length
_HEADER_END_PATTERN = re.compile(rb"\n\r?\n")
_CONTENT_LENGTH_PATTERN = re.compile(rb"^content-length:[ \t]*(\d+)", re.IGNORECASE | re.MULTILINE)
_REDIRECT_PATTERN = re.compile(rb"\s*RTSP/\S+\s+3\d\d")
_LOCATION_PATTERN = re.compile(rb"^location:[ \t]*(\S+)", re.IGNORECASE | re.MULTILINE)


class RtspRelay(Relay):
    """FFmpeg sends the password to the target of a redirect, so that target must be verified too."""

    scheme = "rtsp"

    def _forward_connection(self, client: socket.socket, origin: Origin) -> None:
        with self._connect_origin(origin) as server, selectors.DefaultSelector() as selector:
            selector.register(client, selectors.EVENT_READ)
            selector.register(server, selectors.EVENT_READ)
            buffer, is_playing = bytearray(), False
            while ready := selector.select(self._timeout):
                for key, _ in ready:
                    if key.fileobj is client:
                        if not (request := client.recv(CHUNK_BYTES)):
                            return
                        is_playing = is_playing or request.startswith(b"PLAY ")  # no redirect is followed after it
                        server.sendall(request)
                        continue
                    if (data := self._receive_available(server)) == b"":
                        return
                    buffer += data or b""
                    while length := len(buffer) if is_playing else _get_message_length(buffer):
                        message = bytes(buffer[:length])
                        del buffer[:length]
                        client.sendall(message if is_playing else self._rewrite_redirect(message))

    def _receive_available(self, server: socket.socket) -> bytes | None:
        """Return b"" at the end of the stream, or None if the TLS record is incomplete or has no application data."""
        server.setblocking(False)
        try:
            return server.recv(CHUNK_BYTES)  # exceeds a TLS record, so no decrypted data stays buffered
        except (ssl.SSLWantReadError, BlockingIOError):
            return None
        finally:
            server.settimeout(self._timeout)

    def _rewrite_redirect(self, message: bytes) -> bytes:
        if not _REDIRECT_PATTERN.match(message):
            return message
        return _LOCATION_PATTERN.sub(
            lambda match: f"Location: {self._get_local_url(match[1].decode())}".encode(), message
        )


def _get_message_length(buffer: bytearray) -> int:
    """Return the length of the first message or interleaved packet in `buffer`, or 0 if it is incomplete."""
    if len(buffer) > _MAX_MESSAGE_BYTES:
        raise StreamError(f"an RTSP message exceeds the size limit of {_MAX_MESSAGE_BYTES >> 20} MB")
    if buffer.startswith(b"$"):
        length = _INTERLEAVED_HEADER_BYTES + int.from_bytes(buffer[2:_INTERLEAVED_HEADER_BYTES])
    elif header_end := _HEADER_END_PATTERN.search(buffer):
        content_length = _CONTENT_LENGTH_PATTERN.search(buffer, 0, header_end.end())
        length = header_end.end() + (int(content_length[1]) if content_length else 0)
    else:
        return 0
    return length if length <= len(buffer) else 0
