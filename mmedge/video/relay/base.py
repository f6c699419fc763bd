"""A relay's listening sockets, and its verified connections to remote servers."""

import socket
import ssl
import threading
from base64 import b64encode
from contextlib import suppress
from functools import cached_property, partial
from http.client import HTTPConnection, HTTPException
from typing import NamedTuple, Self
from urllib.parse import unquote, urlsplit

from mmedge.utils.errors import MMEdgeError
from mmedge.utils.tls import TlsConfig, create_ssl_context, describe_certificate_error
from mmedge.video.urls import DEFAULT_PORTS

CHUNK_BYTES = 2**16
_MAX_ORIGINS = 64
_ACCEPT_POLL_SECONDS = 1
_TIMEOUT_MARGIN_SECONDS = 1  # FFmpeg must time out first, or a stall would appear as the end of the stream


class StreamError(Exception):
    """A stream failed. The message is a reason without a final period, and contains no credentials."""


class AuthenticationError(StreamError):
    """The server rejected the credentials, or is not trusted with them."""


class Origin(NamedTuple):
    scheme: str
    host: str
    port: int

    @classmethod
    def from_url(cls, url: str) -> Self:
        parts = urlsplit(url)
        return cls(parts.scheme, parts.hostname or "", parts.port or DEFAULT_PORTS[parts.scheme])

    @property
    def uses_tls(self) -> bool:
        return self.scheme.endswith("s")

    @property
    def authority(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return host if self.port == DEFAULT_PORTS[self.scheme] else f"{host}:{self.port}"


class Relay:
    """Listens on one loopback port for the origin of `url`, and one for each origin that its responses refer to."""

    scheme: str  # the protocol without TLS

    def __init__(self, url: str, timeout: float, tls: TlsConfig, proxy: str | None) -> None:
        self._timeout, self._tls, self._proxy = timeout + _TIMEOUT_MARGIN_SECONDS, tls, proxy
        self._requires_tls = Origin.from_url(url).uses_tls and tls.verify
        self._lock = threading.Lock()
        self._listeners: dict[Origin, socket.socket] = {}
        self._errors: dict[Origin, StreamError] = {}
        self._is_closed = False
        self.local_url = self._get_local_url(url)

    def get_error(self) -> StreamError | None:
        """Return why the latest connection to an origin failed. FFmpeg sees only that the relay disconnected."""
        return next(iter(self._errors.copy().values()), None)

    def close(self) -> None:
        """Stop listening. Each open connection ends when FFmpeg closes it."""
        with self._lock:
            self._is_closed = True
            for listener in self._listeners.values():
                with suppress(OSError):
                    listener.shutdown(socket.SHUT_RDWR)  # interrupts `accept` on Linux

    def _forward_connection(self, client: socket.socket, origin: Origin) -> None:
        raise NotImplementedError

    def _get_local_url(self, url: str) -> str:
        """Return the URL at which FFmpeg reaches the absolute `url` through this relay."""
        parts = urlsplit(url)
        if parts.scheme not in (self.scheme, f"{self.scheme}s"):
            raise StreamError(f"the server refers to a URL that is neither {self.scheme} nor {self.scheme}s")
        origin = Origin.from_url(url)
        with self._lock:
            if self._is_closed:
                raise StreamError("the stream is closed")
            if origin not in self._listeners:
                if len(self._listeners) == _MAX_ORIGINS:
                    raise StreamError(f"the stream refers to more than {_MAX_ORIGINS} servers")
                self._listeners[origin] = socket.create_server(("127.0.0.1", 0))
                threading.Thread(target=self._accept_clients, args=[origin], daemon=True).start()
            port = self._listeners[origin].getsockname()[1]
        userinfo, separator, _ = parts.netloc.rpartition("@")
        return parts._replace(scheme=self.scheme, netloc=f"{userinfo}{separator}127.0.0.1:{port}").geturl()

    def _accept_clients(self, origin: Origin) -> None:
        with self._listeners[origin] as listener:
            listener.settimeout(_ACCEPT_POLL_SECONDS)
            while not self._is_closed:
                with suppress(OSError):
                    client, _ = listener.accept()
                    threading.Thread(target=self._serve_client, args=[client, origin], daemon=True).start()

    def _serve_client(self, client: socket.socket, origin: Origin) -> None:
        with client:
            try:
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._forward_connection(client, origin)
            except StreamError as error:
                self._errors[origin] = error
            except (OSError, HTTPException, ValueError):  # FFmpeg reports the disconnection; these can quote the URL
                pass

    @cached_property
    def _ssl_context(self) -> ssl.SSLContext:
        return create_ssl_context(self._tls)

    def _connect_origin(self, origin: Origin) -> socket.socket:
        """Return a connection to `origin`. With TLS, its peer is verified and has received no data."""
        if self._requires_tls and not origin.uses_tls:
            raise AuthenticationError(f"the server refers to {origin.scheme}://{origin.authority}, which has no TLS")
        try:
            connection = self._connect_tcp(origin)
            if origin.uses_tls:
                with connection:  # `wrap_socket` detaches it
                    connection = self._ssl_context.wrap_socket(connection, server_hostname=origin.host)
        except ssl.SSLCertVerificationError as error:
            reason = describe_certificate_error(error, origin.host, partial(self._connect_tcp, origin))
            raise AuthenticationError(reason) from None
        except ssl.SSLError as error:
            raise StreamError(f"the TLS handshake failed ({error.reason or error.strerror})") from None
        except TimeoutError:
            raise StreamError("the connection timed out") from None
        except OSError as error:
            raise StreamError(error.strerror or "the connection failed") from None
        except MMEdgeError as error:
            raise StreamError(str(error).rstrip(".")) from None
        self._errors.pop(origin, None)
        return connection

    def _connect_tcp(self, origin: Origin) -> socket.socket:
        """Connect to `origin`, through the proxy if there is one. A proxy forwards plain HTTP without a tunnel."""
        next_hop = Origin.from_url(self._proxy) if self._proxy else origin
        connection = HTTPConnection(next_hop.host, next_hop.port, timeout=self._timeout)
        if self._proxy and origin.scheme != "http":
            connection.set_tunnel(origin.host, origin.port, self._get_proxy_headers())
        try:
            connection.connect()
        except (OSError, HTTPException) as error:
            connection.close()
            if not self._proxy:
                raise
            reason = getattr(error, "strerror", None) or error
            raise OSError(0, f"the proxy {next_hop.authority} failed ({reason})") from None
        return connection.sock

    def _get_proxy_headers(self) -> dict[str, str]:
        parts = urlsplit(self._proxy or "")
        if parts.username is None:
            return {}
        credentials = unquote(f"{parts.username}:{parts.password or ''}")
        return {"Proxy-Authorization": f"Basic {b64encode(credentials.encode()).decode()}"}
