"""`--events` and `--jsonl` on existing files, rotated files and file descriptors."""

import json
import os
import subprocess
from types import SimpleNamespace

import pytest
from commands import ENVIRONMENT, capture_cli_error, parse_jsonl, read_jsonl, run_cli
from live_sources import BACKEND_OPTIONS
from loopback import wait_until
from stored_events import CAMERA, limit_file_size, make_start_event, open_dispatcher

from mmedge.core.results import FrameResult
from mmedge.runtime.config.site import Source
from mmedge.runtime.events.schema import CameraUp
from mmedge.runtime.outputs.jsonl import JsonlFile
from mmedge.utils.errors import MMEdgeError

VIDEO = Source("a.mp4", name="a.mp4")
LINE = '{"event": "camera_up", "source": "door"}'
OTHER_LINE = '{"event": "camera_up", "source": "yard"}'
both_kinds = pytest.mark.parametrize("holds_events", [True, False], ids=["events", "results"])


def open_output(path, source, holds_events, overwrite=False):
    method_name = "add_event_file" if holds_events else "add_result_file"
    return open_dispatcher(source, lambda dispatcher: getattr(dispatcher, method_name)(path, overwrite))


def dispatch_records(dispatcher, source, count):
    for index in range(count):
        dispatcher.handle_event(CameraUp(source.name) if source.is_live else make_start_event(source.name, index))
        dispatcher.handle_frame(source, SimpleNamespace(number=index, time=0.0), FrameResult([]))


def run_source(path, source, holds_events, count, overwrite=False):
    with open_output(path, source, holds_events, overwrite) as dispatcher:
        dispatch_records(dispatcher, source, count)


def read_source_names(path):
    return [record["source"] for record in read_jsonl(path)]


@both_kinds
def test_file_run_keeps_lines_of_running_camera_and_does_not_duplicate_its_own(holds_events, tmp_path):
    path = tmp_path / "log.jsonl"
    with open_output(path, CAMERA, holds_events) as camera:
        dispatch_records(camera, CAMERA, 1)
        wait_until(path.read_text)
        inode = path.stat().st_ino
        for _ in range(2):
            run_source(path, VIDEO, holds_events, 2)
            assert read_source_names(path) == ["door", "a.mp4", "a.mp4"] and path.stat().st_ino == inode
        run_source(path, Source("b.mp4", name="b.mp4"), holds_events, 1)
        run_source(path, VIDEO, holds_events, 1, overwrite=True)
        dispatch_records(camera, CAMERA, 1)
    assert read_source_names(path) == ["door", "b.mp4", "a.mp4", "door"]
    assert list(tmp_path.iterdir()) == [path]


@both_kinds
def test_file_run_keeps_lines_of_camera_that_starts_later(holds_events, tmp_path):
    with open_output(path := tmp_path / "log.jsonl", VIDEO, holds_events) as dispatcher:
        dispatch_records(dispatcher, VIDEO, 1)
        run_source(path, CAMERA, holds_events, 1)
    assert read_source_names(path) == ["door", "a.mp4"]


def test_file_run_keeps_results_of_camera_with_same_name_or_without_clock(tmp_path):
    run_source(path := tmp_path / "log.jsonl", CAMERA, False, 1)
    run_source(path, Source("a.mp4", name="door"), False, 1)
    assert ["clock" in record for record in read_jsonl(path)] == [True, False]
    for name in ("yard", "rtsp://127.0.0.1/a.sdp"):
        path.write_text(json.dumps(dict(source=name, frame=0, time=0, people=[])) + "\n")
        run_source(path, VIDEO, False, 1)
        assert read_source_names(path) == [name, "a.mp4"]


@both_kinds
def test_file_run_replaces_output_of_another_file_run(holds_events, tmp_path):
    run_source(path := tmp_path / "log.jsonl", Source("b.mp4", name="b.mp4"), holds_events, 2)
    run_source(path, VIDEO, holds_events, 1)
    assert read_source_names(path) == ["a.mp4"]


@both_kinds
@pytest.mark.parametrize("source", [CAMERA, VIDEO], ids=["camera", "file"])
@pytest.mark.parametrize("content", ["notes", '{"event": "login", "source": "web", "user": 1}\n'])
def test_unrelated_file_is_changed_only_with_overwrite(holds_events, source, content, tmp_path):
    (path := tmp_path / "log.jsonl").write_text(content)
    with pytest.raises(MMEdgeError, match=r"log.jsonl.*--overwrite"):
        run_source(path, source, holds_events, 1)
    assert path.read_text() == content
    run_source(path, source, holds_events, 1, overwrite=True)
    assert read_source_names(path) == [source.name]


@pytest.mark.parametrize("creates_new_file", [True, False])
def test_append_writer_follows_rotation(creates_new_file, tmp_path):
    write_line = JsonlFile(path := tmp_path / "log.jsonl", True, False).create_append_writer()
    write_line(LINE)
    rotated_path = path.rename(tmp_path / "log.jsonl.1")
    if creates_new_file:
        path.touch()
    write_line(OTHER_LINE)
    assert (rotated_path.read_text(), path.read_text()) == (f"{LINE}\n", f"{OTHER_LINE}\n")


@pytest.mark.parametrize(
    ("content", "expected_names"),
    [(f"{LINE}\n{LINE[:20]}", ["door"]), (f"{LINE}\n\0\0\0", ["door"]), (LINE[:5], []), (LINE, ["door"])],
)
@pytest.mark.parametrize("source", [CAMERA, VIDEO], ids=["camera", "file"])
def test_partial_last_line_does_not_corrupt_next_line(content, expected_names, source, tmp_path):
    (path := tmp_path / "log.jsonl").write_text(content)
    run_source(path, source, True, 1)
    assert read_source_names(path) == [*expected_names, source.name]


def test_append_writer_syncs_events_and_skips_those_of_previous_run(tmp_path, monkeypatch):
    (path := tmp_path / "log.jsonl").write_text(f"{LINE}\n")
    synced_contents = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced_contents.append(os.pread(descriptor, 1000, 0)))
    write_line = JsonlFile(path, True, False).create_append_writer()
    write_line(LINE)
    write_line(OTHER_LINE)
    assert synced_contents == [f"{LINE}\n{OTHER_LINE}\n".encode()]


def test_append_writer_rolls_back_partial_line_on_full_disk(tmp_path):
    write_line = JsonlFile(path := tmp_path / "log.jsonl", True, False).create_append_writer()
    with pytest.raises(OSError), limit_file_size(10):
        write_line(LINE)
    assert not path.read_text()


def test_run_appends_to_redirected_standard_output(camera_streams, tmp_path):
    (path := tmp_path / "log").write_text("earlier\n")
    with path.open("a") as log:
        command = ["mmedge", "run", camera_streams[0], *BACKEND_OPTIONS, "--jsonl", "/dev/stdout"]
        subprocess.run(command, env=ENVIRONMENT, stdout=log, check=True)
    first_line, _, text = path.read_text().partition("\n")
    assert first_line == "earlier" and len(parse_jsonl(text)) == 30


def test_run_on_file_keeps_camera_events_and_names_full_output(camera_streams, tmp_path, state_directory):
    (path := tmp_path / "events.jsonl").write_text(f"{LINE}\n")
    arguments = "run", camera_streams[0], *BACKEND_OPTIONS, "--events", path
    assert capture_cli_error(*arguments, "--jsonl", "/dev/full") == "mmedge: /dev/full: No space left on device"
    run_cli(*arguments)
    assert read_source_names(path)[:2] == ["door", str(camera_streams[0])]
    assert not state_directory.exists()
