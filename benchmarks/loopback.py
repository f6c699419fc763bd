"""RTSP and MQTT servers on the loopback interface, for the camera benchmark and the tests.

`make programs` installs their executables.
"""

import os
import shutil
import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self
from urllib.request import ProxyHandler, build_opener

from prometheus_client.parser import text_string_to_metric_families

_PROGRAM_DIRECTORY = Path(__file__).parents[1] / ".programs"
_SEARCH_PATH = os.pathsep.join([str(_PROGRAM_DIRECTORY / "bin"), str(_PROGRAM_DIRECTORY / "sbin"), os.environ["PATH"]])
_MEDIAMTX_CONFIG_TEMPLATE = """
logLevel: error
{listeners}
rtmp: no
hls: no
webrtc: no
srt: no
authInternalUsers:
  - {{user: any, permissions: [{{action: publish}}]}}
  - {{user: {user}, pass: "{password}", permissions: [{{action: read}}]}}
paths: {{all_others: }}
"""


def find_executable(name: str) -> str | None:
    return shutil.which(name, path=_SEARCH_PATH)


def find_free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _find_free_rtp_port() -> int:
    """Return an even UDP port for RTP, whose successor is free for RTCP. Raise OSError if either is in use."""
    port = find_free_port() // 2 * 2
    for candidate in (port, port + 1):
        with socket.socket(type=socket.SOCK_DGRAM) as udp_socket:
            udp_socket.bind(("127.0.0.1", candidate))
    return port


def wait_until[T](condition: Callable[[], T], timeout_seconds: float = 60) -> T:
    """Poll `condition`, and return its first truthy result. An OSError counts as a falsy result."""
    deadline = time.monotonic() + timeout_seconds
    while time.monotonic() < deadline:
        try:
            if value := condition():
                return value
        except OSError:
            pass
        time.sleep(0.05)
    raise TimeoutError(f"The condition was not met within {timeout_seconds} seconds.")


def fetch_path(port: int, path: str) -> bytes:
    with build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}{path}", timeout=20) as response:
        return response.read()


def fetch_metrics(port: int) -> dict[tuple[str, ...], float]:
    """Return the samples of /metrics, keyed by (metric name, *label values), with the labels sorted by name."""
    families = text_string_to_metric_families(fetch_path(port, "/metrics").decode())
    samples = (sample for family in families for sample in family.samples)
    return {(sample.name, *(value for _, value in sorted(sample.labels.items()))): sample.value for sample in samples}


class Server:
    """A group of processes that can be killed and restarted on the same port."""

    def __init__(self) -> None:
        self.port = find_free_port()
        self.processes: list[subprocess.Popen[bytes]] = []

    def start(self) -> Self:
        raise NotImplementedError

    def _spawn_process(self, name: str, *arguments: Any) -> None:
        command = [find_executable(name) or name, *map(str, arguments)]
        self.processes.append(subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL))

    def _wait_for_port(self) -> None:
        wait_until(lambda: socket.create_connection(("127.0.0.1", self.port))).close()

    def kill(self) -> None:
        while self.processes:
            process = self.processes.pop(0)
            process.kill()
            process.wait()


class RtspServer(Server):
    """A mediamtx server, with one ffmpeg process for each of `videos` that publishes it in a real-time loop.

    It accepts only `transport`. With `tls_files`, a certificate and its key, it accepts only rtsps.
    """

    def __init__(
        self,
        config_directory: Path,
        videos: dict[str, Path],
        password: str = "",
        transport: str = "tcp",
        tls_files: tuple[Path, Path] | None = None,
    ) -> None:
        super().__init__()
        self._videos, self._transport = videos, transport
        self._scheme = "rtsps" if tls_files else "rtsp"
        listeners = [f"{self._scheme}Address: 127.0.0.1:{self.port}", f"rtspTransports: [{transport}]"]
        if tls_files:
            listeners += "rtspEncryption: strict", f"rtspServerCert: {tls_files[0]}", f"rtspServerKey: {tls_files[1]}"
        if transport == "udp":
            rtp_port = wait_until(_find_free_rtp_port)
            listeners += f"rtpAddress: 127.0.0.1:{rtp_port}", f"rtcpAddress: 127.0.0.1:{rtp_port + 1}"
        self._config_path = config_directory / f"mediamtx-{self.port}.yml"
        self._userinfo = f"admin:{password}@" if password else ""
        user = "admin" if password else "any"
        config = _MEDIAMTX_CONFIG_TEMPLATE.format(listeners="\n".join(listeners), user=user, password=password)
        self._config_path.write_text(config)

    def get_url(self, name: str) -> str:
        return f"{self._scheme}://{self._userinfo}127.0.0.1:{self.port}/{name}"

    def start(self) -> Self:
        self._spawn_process("mediamtx", self._config_path)
        self._wait_for_port()
        for name, video in self._videos.items():
            input_arguments = "-re", "-stream_loop", -1, "-i", video
            output_arguments = "-c", "copy", "-f", "rtsp", "-rtsp_transport", self._transport
            tls_arguments = ("-tls_verify", 0) if self._scheme == "rtsps" else ()  # the certificate may be invalid
            url = f"{self._scheme}://127.0.0.1:{self.port}/{name}"
            self._spawn_process("ffmpeg", *input_arguments, *output_arguments, *tls_arguments, url)
        return self


class MqttBroker(Server):
    def __init__(self, config_directory: Path, anonymous: bool = True) -> None:
        super().__init__()
        self._config_path = config_directory / f"mosquitto-{self.port}.conf"
        self._config_path.write_text(f"listener {self.port} 127.0.0.1\nallow_anonymous {str(anonymous).lower()}\n")

    def start(self) -> Self:
        self._spawn_process("mosquitto", "-c", self._config_path)
        self._wait_for_port()
        return self
