"""The output files of `mmedge run`: what they may replace, and what they hold when a source or a write fails."""

import json
import os
import resource
import shutil
import subprocess
from fractions import Fraction
from pathlib import Path

import av
import pytest
from commands import ENVIRONMENT, REPO, capture_cli_error, parse_jsonl, read_jsonl, run_cli
from live_sources import BACKEND_OPTIONS, HttpCameraServer
from lxml import etree
from video_files import decode_frame_number, make_numbered_image, write_numbered_video

from mmedge.runtime.outputs.cvat import format_cvat_labels
from mmedge.video.reader import VideoFile
from mmedge.video.writer import open_video_writer, save_video

RUN = "run", "--model", REPO / "tests/formats/v1/yowov2/bundle", *BACKEND_OPTIONS
FRAME_COUNT = 5


@pytest.fixture(autouse=True)
def source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_numbered_video(Path("videos/a.mp4"), FRAME_COUNT)


def read_files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def read_frame_numbers(path):
    with VideoFile(Path(path)) as video:
        return [decode_frame_number(frame.to_rgb()) for frame in video]


def run_in_subprocess(*arguments, **options):
    command = ["mmedge", *map(str, (*RUN, *arguments))]
    return subprocess.run(command, env=ENVIRONMENT, stderr=subprocess.PIPE, text=True, **options)


def test_run_replaces_own_outputs_even_in_source_directory():
    arguments = *RUN, "videos", "--video", "videos/out.mp4", "--cvat", "out.xml"
    run_cli(*arguments)
    paths = read_files().keys()
    Path("out.labels.json").write_text(format_cvat_labels(["class of another model"]))
    write_numbered_video(Path("videos/a.mp4"), 2)
    run_cli(*arguments)
    assert read_files().keys() == paths
    assert read_frame_numbers("videos/out.mp4") == [0, 1]
    assert etree.parse("out.xml").findtext("meta/task/size") == "2"


def test_run_keeps_foreign_and_edited_files_unless_overwrite(source, monkeypatch):
    arguments = *RUN, source, source, "--video", "out.mp4", "--cvat", "out.xml", "--jsonl", "out.jsonl"
    run_cli(*arguments)
    own_files = read_files()
    dataset_video = save_video(Path("videos/b.mp4"), [make_numbered_image(9)], 30)
    foreign_contents = [
        ("out-2.mp4", source.read_bytes()),
        ("out-2.mp4", dataset_video.read_bytes()),
        ("out-2.xml", own_files[Path("out-2.xml")].replace(b"<size>5", b"<size>4")),
        ("out-1.xml", b"<a/>"),
        ("out.jsonl", b"notes\n"),
        ("out.labels.json", own_files[Path("out.labels.json")].replace(b'"rectangle"', b'"any"')),
        ("out.labels.json", b"[1]"),
    ]
    with monkeypatch.context() as patch:
        patch.delattr("mmedge.cli.run.load_site_model")  # the refusal must precede it
        for name, content in foreign_contents:
            Path(name).write_bytes(content)
            files = read_files()
            message = capture_cli_error(*arguments)
            assert f"{name} already exists" in message and "--overwrite" in message
            assert read_files() == files
            Path(name).write_bytes(own_files[Path(name)])
    for name, content in foreign_contents:
        Path(name).write_bytes(content)
    run_cli(*arguments, "--overwrite")
    assert all(path.read_bytes() == own_files[path] for path in Path().glob("out*"))


def test_run_keeps_recording_of_url_unless_overwrite(source):
    content = write_numbered_video(Path("b.mp4"), 2).read_bytes()
    with HttpCameraServer() as server:
        url = server.add_camera(lambda: [content], keep_open=False, headers={"Content-Length": len(content)})
        run_cli(*RUN, url, "--video", "out.mp4")
        for repeated_source in (url, source):
            assert "--overwrite" in capture_cli_error(*RUN, repeated_source, "--video", "out.mp4")
    assert read_frame_numbers("out.mp4") == [0, 1]
    run_cli(*RUN, source, "--video", "out.mp4", "--overwrite")
    assert len(read_frame_numbers("out.mp4")) == FRAME_COUNT


def test_run_keeps_results_of_readable_files(source, capsys):
    content = source.read_bytes()
    Path("videos/b.mp4").write_bytes(content[: len(content) // 2])
    start, end = content.index(b"mdat") + 4, content.index(b"moov") - 4
    Path("videos/c.mp4").write_bytes(content[:start] + bytes(end - start) + content[end:])  # opens, and has no frame
    Path("videos/d.mp4").write_bytes(content)
    message = capture_cli_error(*RUN, "videos", "--jsonl", "out.jsonl", "--video", "out.mp4", "--cvat", "out.xml")
    assert "2 of 4 sources" in message and "videos/b.mp4" in message
    assert "videos/c.mp4" in capsys.readouterr().err
    expected_sources = ["videos/a.mp4"] * FRAME_COUNT + ["videos/d.mp4"] * FRAME_COUNT
    assert [record["source"] for record in read_jsonl(Path("out.jsonl"))] == expected_sources
    expected_names = {"videos", "out.jsonl", "out.labels.json", "out-1.mp4", "out-4.mp4", "out-1.xml", "out-4.xml"}
    assert {path.name for path in Path().iterdir()} == expected_names

    files = read_files()
    assert "2 of 2 sources" in capture_cli_error(*RUN, "videos/b.mp4", "videos/c.mp4", "--jsonl", "out.jsonl")
    assert read_files() == files


def test_run_warns_of_truncated_file(capsys):
    path = write_numbered_video(Path("b.mkv"), 60, options=dict(g="1"))
    run_cli(*RUN, path, "--rate", 1)
    assert "truncated" not in capsys.readouterr().err
    os.truncate(path, path.stat().st_size // 2)
    run_cli(*RUN, path, "--rate", 1)
    missing_seconds = (60 - len(read_frame_numbers(path))) / 30
    output = capsys.readouterr()
    assert parse_jsonl(output.out) and f"b.mkv is truncated: {missing_seconds:.1f} seconds" in output.err


def test_run_writes_valid_text_for_any_file_name(source):
    for name in ("门口".encode("gbk"), "café".encode("cp1252"), b"bell\x07", "门口".encode()):
        shutil.copy(source, os.fsdecode(b"videos/" + name + b".mp4"))
    stem = os.fsdecode(b"out\xff")
    run_cli(*RUN, "videos", "--jsonl", "out.jsonl", "--cvat", f"{stem}.xml", "--video", f"{stem}.mp4")
    source_names = {record["source"].encode() for record in read_jsonl(Path("out.jsonl"))}
    assert len(source_names) == 5 and "videos/门口.mp4".encode() in source_names
    cvat_names = {etree.fromstring(path.read_bytes()).findtext("meta/task/source") for path in Path().glob("*.xml")}
    assert len(cvat_names) == 5 and {"门口.mp4", "caf%E9.mp4", "bell%07.mp4"} < cvat_names
    assert len(list(Path().glob("*.mp4"))) == 5


def test_run_names_directories_in_cvat_files_if_file_names_repeat():
    write_numbered_video(Path("videos/yard/a.mp4"), 2)
    run_cli(*RUN, "videos", "--cvat", "out.xml")
    names = [etree.parse(f"out-{number}.xml").findtext("meta/task/source") for number in (1, 2)]
    assert names == ["a.mp4", "yard/a.mp4"]


def test_run_applies_rotation_and_crop_and_keeps_sample_aspect_ratio():
    with open_video_writer(Path("sideways.mp4"), 30) as writer:
        writer.write(make_numbered_image(5).transpose(1, 0, 2)[::-1].copy(), 0, Fraction(1, 2))
    Path("site.yaml").write_text(
        json.dumps(dict(cameras=dict(a=dict(url="sideways.mp4", rotation=90, crop=[0, 0, 1, 0.5]))))
    )
    run_cli(*RUN, "--site", "site.yaml", "--video", "out.mp4")
    assert read_frame_numbers("out.mp4") == [5]
    with av.open("out.mp4") as container:
        stream = container.streams.video[0]
        assert (stream.codec_context.width, stream.codec_context.height, stream.sample_aspect_ratio) == (64, 24, 2)
    assert "`rotation` or `crop`" in capture_cli_error(*RUN, "--site", "site.yaml", "--cvat", "out.xml")


def test_run_appends_to_redirected_standard_output(source):
    Path("log").write_text("earlier\n")
    with Path("log").open("a") as log:
        assert run_in_subprocess(source, "--jsonl", "/dev/stdout", stdout=log).returncode == 0
    first_line, results = Path("log").read_text().split("\n", 1)
    assert first_line == "earlier" and len(parse_jsonl(results)) == FRAME_COUNT


@pytest.mark.parametrize("frame_count", [FRAME_COUNT, 120], ids=["on_close", "on_write"])
def test_run_names_output_that_cannot_be_written(frame_count):
    source = write_numbered_video(Path("videos/b.mp4"), frame_count)
    message = capture_cli_error(*RUN, source, "--jsonl", "/dev/full", "--cvat", "out.xml", "--video", "out.mp4")
    assert message.startswith("mmedge: /dev/full: No space")


def test_run_names_video_and_standard_output_that_cannot_be_written(source):
    result = run_in_subprocess(
        source, "--video", "out.mp4", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))
    )
    assert result.returncode == 1 and result.stderr.endswith("Cannot write out.mp4: File too large.\n")
    assert list(read_files()) == [source]
    with Path("/dev/full").open("w") as device:
        assert "mmedge: standard output: No space" in run_in_subprocess(source, stdout=device).stderr
