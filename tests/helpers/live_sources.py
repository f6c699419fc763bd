"""Simulated cameras on the loopback interface, and functions that run mmedge on them."""

import subprocess
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from commands import ENVIRONMENT
from loopback import fetch_metrics, find_free_port

from mmedge.runtime import Site, watch

PASSWORD = "hunter2"
CAMERA_ENCODING = dict(fps=15, options=dict(g="10", bf="0", sc_threshold="0"))
BACKEND_OPTIONS = "--backend", "onnxruntime", "--precision", "fp32"  # skips autotuning, which takes seconds
LONG_TIMEOUTS = dict(max_lag=60, timeout=60)  # so that a loaded machine drops no frames


class _CameraHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        get_chunks, keep_open, status, headers = self.server.cameras[int(self.path[1:])]
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            for chunk in get_chunks():
                self.wfile.write(chunk)
            if keep_open:
                self.server.closed.wait()

    def log_message(self, *arguments):
        pass


class HttpCameraServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _CameraHandler)
        self.cameras = []
        self.closed = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *exception_info):
        self.closed.set()
        self.shutdown()
        self.server_close()

    def add_camera(self, get_chunks, keep_open=True, status=200, headers=None):
        """Return a URL that sends `get_chunks()` to each client, and then stalls if `keep_open` or else disconnects."""
        self.cameras.append((get_chunks, keep_open, status, headers or {}))
        return f"http://127.0.0.1:{self.server_port}/{len(self.cameras) - 1}"

    def add_stream(self, path, **options):
        return self.add_camera(lambda: [path.read_bytes()], **options)


@contextmanager
def watch_cameras(model, cameras, serve_metrics=False, **site_fields):
    """Run `watch` on a thread. Yield the results by camera, the events, and a function that returns a metric."""
    results, events, stop, port = defaultdict(list), [], threading.Event(), find_free_port()
    site = Site(cameras=cameras, web=str(port) if serve_metrics else None, **site_fields)
    callbacks = dict(on_result=lambda record: results[record["source"]].append(record), on_event=events.append)
    with ThreadPoolExecutor() as pool:
        future = pool.submit(watch, site=site, model=model, stop=stop, **callbacks)
        try:
            yield results, events, lambda name, label: fetch_metrics(port)[f"mmedge_{name}", label]
        finally:
            stop.set()
            future.result()


def collect_results(model, source):
    records = []
    watch(source, model=model, on_result=records.append)
    return records


def strip_source_names(records):
    return [(record["frame"], record["time"], record["people"]) for record in records]


def start_server(exit_stack, server):
    exit_stack.callback(server.kill)
    return server.start()


def start_service(exit_stack, directory, *arguments):
    """Start `mmedge run` in a subprocess whose output goes to the file "log" in `directory`."""
    log = exit_stack.enter_context((directory / "log").open("w"))
    command = ["mmedge", "run", *BACKEND_OPTIONS, *map(str, arguments)]
    process = exit_stack.enter_context(subprocess.Popen(command, env=ENVIRONMENT, stdout=log, stderr=log))
    exit_stack.callback(process.kill)
    return process
