"""Measure the frame rate, lag and memory of `mmedge run` over time, on 720p H.264 cameras over RTSP.

The RTSP servers and publishers share its cores. --outage then kills and restarts half of the cameras and the MQTT
broker. Unknown arguments are passed to `mmedge run`.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from loopback import MqttBroker, RtspServer, fetch_metrics, fetch_path, find_executable, find_free_port, wait_until
from pictures import DEMO_CLIP
from tabulate import tabulate

type Metrics = dict[tuple[str, ...], float]

_WARMUP_SECONDS = 8
_OUTAGE_SECONDS = 10
_METRIC_HEADERS = "Analysed a second, each", "Dropped", "Mean lag, ms", "Within 200 ms", "Cores", "MB"


def encode_camera_video(path: Path, fps: int) -> Path:
    """Encode the demo clip with simulated sensor noise, at 2 Mbit/s and with a keyframe every two seconds."""
    filters = f"setpts=N/{fps}/TB,scale=1280:720,noise=alls=4:allf=t"
    encoder_arguments = f"-r {fps} -c:v libx264 -preset veryfast -profile:v main -bf 0 -g {2 * fps} -b:v 2M".split()
    ffmpeg = find_executable("ffmpeg") or "ffmpeg"
    subprocess.run([ffmpeg, "-v", "error", "-i", DEMO_CLIP, "-vf", filters, *encoder_arguments, path], check=True)
    return path


def format_metrics(camera_names: list[str], before: Metrics, after: Metrics, elapsed_seconds: float) -> list[str]:
    """Return the cells under `_METRIC_HEADERS` for the interval between the samples `before` and `after`."""

    def get_delta(*key: str) -> float:
        return after[key] - before[key]

    def sum_deltas(*key: str) -> float:
        return sum(get_delta(*key, name) for name in camera_names)

    frame_rates = [get_delta("mmedge_frames_analysed_total", name) / elapsed_seconds for name in camera_names]
    result_count = max(sum_deltas("mmedge_lag_seconds_count"), 1)
    return [
        f"{min(frame_rates):.1f} to {max(frame_rates):.1f}",
        f"{sum_deltas('mmedge_frames_dropped_total'):.0f}",
        f"{1000 * sum_deltas('mmedge_lag_seconds_sum') / result_count:.0f}",
        f"{sum_deltas('mmedge_lag_seconds_bucket', '0.2') / result_count:.1%}",
        f"{get_delta('process_cpu_seconds_total') / elapsed_seconds:.2f}",
        f"{after['process_resident_memory_bytes',] / 2**20:.0f}",
    ]


def measure_rows(port: int, camera_names: list[str], row_count: int, total_seconds: float) -> Iterator[list[str]]:
    interval_seconds = total_seconds / row_count
    for row_number in range(1, row_count + 1):
        before = fetch_metrics(port)
        start_time = time.monotonic()
        time.sleep(interval_seconds)
        cells = format_metrics(camera_names, before, fetch_metrics(port), time.monotonic() - start_time)
        yield [f"{row_number * interval_seconds:.0f}", *cells]


def report_outage(port: int, server: RtspServer, broker: MqttBroker, unaffected_cameras: list[str]) -> None:
    """Kill and restart `server` and `broker`. Print the recovery times and the metrics of `unaffected_cameras`."""

    def fetch_status() -> dict[str, list[dict[str, object]]]:
        return json.loads(fetch_path(port, "/status.json"))

    before = fetch_metrics(port)
    start_time = time.monotonic()
    server.kill()
    broker.kill()
    time.sleep(_OUTAGE_SECONDS)
    restart_time = time.monotonic()
    broker.start()
    server.start()
    wait_until(lambda: all(camera["up"] for camera in fetch_status()["cameras"]))
    camera_recovery_seconds = time.monotonic() - restart_time
    wait_until(lambda: not any(output["problem"] for output in fetch_status()["outputs"]))
    broker_recovery_seconds = time.monotonic() - restart_time

    cells = format_metrics(unaffected_cameras, before, fetch_metrics(port), time.monotonic() - start_time)
    headers = ["In the outage", *_METRIC_HEADERS]
    rows = [["Unaffected cameras", *cells]]
    print()
    print(tabulate(rows, headers, "pipe", stralign="right", colalign=["left"], disable_numparse=True))
    print(
        f"\nResults resumed {camera_recovery_seconds:.1f} s after the restart began, "
        f"and MQTT delivery after {broker_recovery_seconds:.1f} s."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("camera_count", type=int)
    parser.add_argument("--fps", type=int, default=15, help="the cameras' frame rate; the analysis rate is 15")
    parser.add_argument("--seconds", type=float, default=60, help="the duration of the measurement")
    parser.add_argument("--rows", type=int, default=1, help="the number of intervals to report")
    parser.add_argument("--outage", action="store_true")
    options, run_arguments = parser.parse_known_args()
    camera_names = [f"camera{index}" for index in range(options.camera_count)]
    port = find_free_port()
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        video = encode_camera_video(directory / "camera.mp4", options.fps)
        servers = [RtspServer(directory, dict.fromkeys(camera_names[offset::2], video)) for offset in range(2)]
        broker = MqttBroker(directory)
        for server in (*servers, broker):
            stack.callback(server.kill)
            server.start()
        camera_urls = {name: servers[index % 2].get_url(name) for index, name in enumerate(camera_names)}
        site = dict(cameras=camera_urls, rate=15, web=str(port), events="events.jsonl", mqtt=f"127.0.0.1:{broker.port}")
        site["data_directory"] = "state"
        site_path = directory / "site.yaml"
        site_path.write_text(json.dumps(site))
        command = [sys.executable, "-m", "mmedge", "run", "--site", site_path, "--jsonl", directory / "results.jsonl"]
        process = stack.enter_context(subprocess.Popen([*map(str, command), *run_arguments], stderr=subprocess.DEVNULL))
        stack.callback(process.terminate)
        wait_until(lambda: all(fetch_metrics(port)["mmedge_camera_up", name] for name in camera_names))
        time.sleep(_WARMUP_SECONDS)

        headers = ["Until, s", *_METRIC_HEADERS]
        rows = list(measure_rows(port, camera_names, options.rows, options.seconds))
        print(tabulate(rows, headers, "pipe", stralign="right", colalign=["left"], disable_numparse=True))
        if options.outage:
            report_outage(port, servers[1], broker, camera_names[::2])


if __name__ == "__main__":
    main()
