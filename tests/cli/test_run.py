"""`mmedge run` on video files."""

import json
import signal
import subprocess
import time

import pytest
from commands import ENVIRONMENT, REPO, capture_cli_error, read_jsonl, run_cli, run_subprocess
from live_sources import BACKEND_OPTIONS
from pictures import DEMO_CLIP, read_video_frames
from video_files import make_numbered_image, write_numbered_video, write_video

from mmedge.video.reader import VideoFile

SMALL_BUNDLE = REPO / "tests/formats/v1/yowov2/bundle"
EXCLUDED_PACKAGES = {"torch", "mmengine", "mmaction", "mmcv", "mmdeploy", "cv2", "tensorrt_rtx", "openvino_telemetry"}
# Runs the command, and prints its peak memory, its network and fork calls, and its imported modules.
PROFILING_SCRIPT = """
import json, re, sys
calls = []
audited_events = "socket.connect", "socket.getaddrinfo", "os.fork"
sys.addaudithook(lambda event, arguments: event in audited_events and calls.append(event))
from mmedge.cli.main import main
main(sys.argv[1:])
peak_megabytes = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1024
modules = [name for name, module in sys.modules.items() if module]
print(json.dumps(dict(peak_megabytes=peak_megabytes, calls=calls, modules=modules)))
"""


def profile_command(*arguments):
    return json.loads(run_subprocess("python", "-c", PROFILING_SCRIPT, *arguments).stdout.splitlines()[-1])


def test_run_resets_state_and_writes_video_for_each_source(tmp_path):
    source = write_video(tmp_path / "people.mp4", read_video_frames(DEMO_CLIP, 20))
    odd_size_images = [make_numbered_image(1)[:47, :63]] * 6
    odd_size_source = write_video(tmp_path / "odd size #1.webm", odd_size_images, fps=60, codec="libvpx")
    output_options = "--jsonl", tmp_path / "a.jsonl", "--video", tmp_path / "a.mp4"
    run_cli("run", source, odd_size_source, source, *BACKEND_OPTIONS, *output_options)
    records = read_jsonl(tmp_path / "a.jsonl")
    assert records[:20] == records[23:] and records[19]["people"]
    assert [record["frame"] for record in records[20:23]] == [0, 2, 4]
    with VideoFile(tmp_path / "a-2.mp4") as video:
        assert [frame.to_rgb().shape for frame in video] == [(48, 64, 3)] * 6


@pytest.mark.parametrize("backend", ["auto", pytest.param("onnxruntime", marks=pytest.mark.slow)])
def test_run_has_bounded_memory_no_network_access_and_no_training_imports(backend, tmp_path):
    options = "--model", SMALL_BUNDLE, "--backend", backend
    output_options = "--jsonl", tmp_path / "a.jsonl", "--video", tmp_path / "a.mp4"
    sources = [write_numbered_video(tmp_path / f"{frame_count}.mp4", frame_count) for frame_count in (100, 1500)]
    short_run, long_run = (profile_command("run", source, *options, *output_options) for source in sources)
    assert long_run["peak_megabytes"] < min(short_run["peak_megabytes"] + 10, 500)
    assert not long_run["calls"]
    assert not {name.partition(".")[0] for name in long_run["modules"]} & EXCLUDED_PACKAGES


def test_run_completes_outputs_on_sigint(tmp_path):
    source = write_numbered_video(tmp_path / "long.mp4", 5000, options=dict(preset="ultrafast"))
    output_options = "--jsonl", tmp_path / "a.jsonl", "--video", tmp_path / "a.mp4"
    command = ["mmedge", "run", source, "--model", SMALL_BUNDLE, *BACKEND_OPTIONS, *output_options]
    with subprocess.Popen(command, env=ENVIRONMENT) as process:
        while process.poll() is None and not any(path.stat().st_size for path in tmp_path.glob(".a.jsonl*")):
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130
    with VideoFile(tmp_path / "a.mp4") as video:
        assert 0 < len(list(video)) == len(read_jsonl(tmp_path / "a.jsonl")) < 5000


def test_run_rejects_invalid_arguments_without_writing(tmp_path, tmp_path_factory):
    source = write_numbered_video(tmp_path_factory.mktemp("source") / "a.mp4", 5)
    existing_files = {"text.mp4": "not a video", "old.jsonl": "unchanged"}
    for name, text in existing_files.items():
        (tmp_path / name).write_text(text)
    options = "--model", SMALL_BUNDLE, *BACKEND_OPTIONS, "--jsonl", tmp_path / "old.jsonl", "--overwrite"
    assert "absent.mp4: No such file" in capture_cli_error("run", source, tmp_path / "absent.mp4", *options)
    assert "text.mp4: Invalid data" in capture_cli_error("run", tmp_path / "text.mp4", *options)
    assert "already an input" in capture_cli_error("run", source, *options, "--video", source)
    assert "name it a.mp4" in capture_cli_error("run", source, *options, "--video", tmp_path / "a.gif")
    assert "is not a bundle" in capture_cli_error("run", source, "--model", tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == existing_files
