"""HTTP, RTSP and proxy servers on the loopback interface that record their requests."""

import select
import socket
import threading
from contextlib import suppress
from socketserver import StreamRequestHandler, ThreadingTCPServer
from urllib.parse import urlsplit


class _RequestHandler(StreamRequestHandler):
    def handle(self):
        while request := "".join(iter(lambda: self.rfile.readline().decode().removeprefix("\r\n"), "")):
            self.server.requests.append(request)
            if not self.server.send_response(request, self.connection):
                return


class RecordingServer(ThreadingTCPServer):
    """Serves `routes`, which maps a path to a body or to the URL of a redirect. `certificate` enables TLS.

    With `requires_password`, it asks for Basic authentication.
    """

    daemon_threads = True

    def __init__(self, protocol="http", certificate=None, routes=None, requires_password=False):
        super().__init__(("127.0.0.1", 0), _RequestHandler)
        self.certificate, self.routes, self.requests = certificate, routes or {}, []
        self._protocol, self._requires_password = protocol, requires_password

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *exception_info):
        self.shutdown()
        self.server_close()

    def get_url(self, path="", password=None):
        scheme = self._protocol + ("s" if self.certificate else "")
        return f"{scheme}://{f'admin:{password}@' if password else ''}127.0.0.1:{self.server_address[1]}{path}"

    def finish_request(self, connection, address):
        with suppress(OSError):
            if self.certificate:
                connection = self.certificate.create_server_context().wrap_socket(connection, server_side=True)
            with connection:
                super().finish_request(connection, address)

    def send_response(self, request, connection):
        """Answer `request`, and return whether the connection stays open."""
        route = self.routes.get(urlsplit(request.split()[1]).path)
        status, body = "404 Not Found", b""
        if self._requires_password and "Authorization: Basic" not in request:
            status = '401 Unauthorized\r\nWWW-Authenticate: Basic realm="camera"'
        elif isinstance(route, str):
            status = f"302 Found\r\nLocation: {route}"
        elif route is not None:
            status, body = "200 OK\r\nSet-Cookie: session=1; Secure", route
        headers = [line for line in request.splitlines() if line.startswith("CSeq")] + [f"Content-Length: {len(body)}"]
        connection.sendall("\r\n".join([f"{self._protocol.upper()}/1.0 {status}", *headers, "", ""]).encode() + body)
        return self._protocol == "rtsp"


class RecordingProxy(RecordingServer):
    """An HTTP proxy for servers on the loopback interface."""

    def send_response(self, request, connection):
        method, target, _ = request.split(maxsplit=2)
        port = urlsplit(f"//{target}" if method == "CONNECT" else target).port
        with socket.create_connection(("127.0.0.1", port)) as server:
            if method == "CONNECT":
                connection.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                server.sendall(f"{request}\r\n".encode())
            peers = {connection: server, server: connection}
            while data := (source := select.select(peers, [], [])[0][0]).recv(2**16):
                peers[source].sendall(data)
