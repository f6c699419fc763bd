"""The read-only HTTP server of the dashboard."""

import ipaddress
import logging
import re
import socket
import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from mmedge.runtime.dashboard.views import Dashboard
from mmedge.utils.errors import MMEdgeError
from mmedge.utils.redaction import redact_credentials

_log = logging.getLogger("mmedge")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self' data:; script-src 'self'; style-src 'unsafe-inline'",
    "X-Frame-Options": "DENY",
    "Cross-Origin-Resource-Policy": "same-origin",  # prevents other origins from embedding the camera images
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_ADDRESS_PATTERN = re.compile(r"(?:(?P<host>[\w.-]+):)?(?P<port>\d{1,5})")
_MAX_CONNECTIONS = 64


class _Server(ThreadingHTTPServer):
    dashboard: Dashboard
    host_name: str
    connection_semaphore = threading.BoundedSemaphore(_MAX_CONNECTIONS)

    def server_bind(self) -> None:
        socketserver.TCPServer.server_bind(self)  # skips the reverse DNS lookup of HTTPServer.server_bind

    def process_request(self, request: Any, client_address: Any) -> None:
        if self.connection_semaphore.acquire(blocking=False):
            super().process_request(request, client_address)
        else:
            self.shutdown_request(request)

    def process_request_thread(self, request: Any, client_address: Any) -> None:
        try:
            super().process_request_thread(request, client_address)
        finally:
            self.connection_semaphore.release()


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10

    def handle(self) -> None:
        with suppress(ConnectionError):  # the client disconnected
            super().handle()

    def _is_host_allowed(self) -> bool:
        """Return whether the Host header is an IP address or a name of this machine, to prevent DNS rebinding."""
        host = re.sub(r":\d*$", "", self.headers.get("Host", "localhost")).lower()
        with suppress(ValueError):
            return bool(ipaddress.ip_address(host.strip("[]")))
        return host.removesuffix(".local") in ("localhost", self.server.host_name, socket.gethostname().lower())

    def do_GET(self) -> None:
        if not self._is_host_allowed():
            self.send_error(HTTPStatus.FORBIDDEN, explain="Use this machine's IP address or host name")
        elif (response := self.server.dashboard.get_response(self.path.partition("?")[0])) is None:
            self.send_error(HTTPStatus.NOT_FOUND)
        else:
            body, content_type = response
            self.send_response(HTTPStatus.OK)
            for name, value in (_HEADERS | {"Content-Type": content_type, "Content-Length": str(len(body))}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, format: str, *arguments: Any) -> None:
        pass


@contextmanager
def serve_dashboard(dashboard: Dashboard, address: str) -> Iterator[None]:
    """Serve `dashboard` at `address`, which is HOST:PORT, or PORT to bind to the loopback interface."""
    if not (match := _ADDRESS_PATTERN.fullmatch(address)) or int(match["port"]) > 2**16 - 1:
        raise MMEdgeError(f"`web` must be PORT or HOST:PORT, such as 8080, got {redact_credentials(address)!r}.")
    host = match["host"] or "127.0.0.1"
    try:
        server = _Server((host, int(match["port"])), _Handler)
    except OSError as error:
        raise MMEdgeError(f"Cannot serve the dashboard on {address}: {error.strerror}.") from error
    server.dashboard, server.host_name = dashboard, host.lower()
    with server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        _log.info("The dashboard is at http://%s:%d/", host, server.server_address[1])
        try:
            yield
        finally:
            server.shutdown()
