import re

from commands import capture_cli_error, run_cli
from pictures import DEMO_CLIP


def test_bench_reports_consistent_stage_times_and_camera_count(capsys):
    run_cli("bench", "--precision", "fp32", "--seconds", 0.2)
    output = capsys.readouterr().out
    rows = {name: list(map(float, cells.split())) for name, cells in re.findall(r"^(\w+) in fp32 +(.*)", output, re.M)}
    assert set(rows) == {"openvino", "onnxruntime"} and "1280x720" in output
    for *stage_times, median, upper_percentile, top_percentile, megabytes, camera_capacity in rows.values():
        assert len(stage_times) == 5 and min(stage_times) > 0
        assert median <= upper_percentile <= top_percentile and sum(stage_times) <= top_percentile
        assert 50 < megabytes < 1000 and camera_capacity > 0
    backend, camera_count = re.search(r"takes (\w+) in fp32\. With that, this box holds (\d+) such", output).groups()
    assert -0.1 < rows[backend][-1] - int(camera_count) <= 1


def test_bench_accepts_video_with_frame_rate_above_rate(capsys):
    options = "--backend", "onnxruntime", "--precision", "fp32", "--seconds", 0.1
    run_cli("bench", "--video", DEMO_CLIP, "--rate", 2, *options)
    assert re.search(r"of 384x288 video.* holds [1-9]\d* such cameras? at 2 ", capsys.readouterr().out, re.S)


def test_bench_reports_unreadable_video(tmp_path):
    assert "Cannot read the video" in capture_cli_error("bench", "--video", tmp_path / "absent.mp4")
