"""Atomic writes, their error messages, and the removal of orphaned temporary paths."""

import errno
import os
import socket
import stat
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from mmedge.utils.errors import MMEdgeError
from mmedge.utils.files import (
    check_replaceable,
    create_staging_directory,
    write_atomically,
    write_directory_atomically,
)

# Starts a file and a directory, reports that, and waits for the end of its input.
WRITER_SCRIPT = """
import sys
from pathlib import Path
from mmedge.utils.files import write_atomically, write_directory_atomically
with write_atomically(Path(sys.argv[1])) as file, write_directory_atomically(Path(sys.argv[2]), "a") as directory:
    file.write_text("child")
    (directory / "a").write_text("child")
    print("started", flush=True)
    sys.stdin.read()
"""


def write_text(path, text="new\n"):
    with write_atomically(Path(path)) as temporary_path:
        temporary_path.write_text(text)


def list_names(directory):
    return sorted(path.name for path in directory.iterdir())


@contextmanager
def start_writer(file, directory):
    command = sys.executable, "-c", WRITER_SCRIPT, file, directory
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"started\n"
        yield process


@pytest.mark.parametrize("mode", ["a", "r+"])
@pytest.mark.parametrize("directory", ["/dev/fd", "/proc/self/fd", "/proc/thread-self/fd"])
def test_write_atomically_appends_to_redirected_descriptor(directory, mode, tmp_path):
    log = tmp_path / "log"
    log.write_text("old\n")
    with log.open(mode) as file:
        file.seek(0, os.SEEK_END)
        (link := tmp_path / "link").symlink_to(f"{directory}/{file.fileno()}")
        for path in (link, link.readlink()):
            check_replaceable(path, lambda path: False, overwrite=False)
            write_text(path)
        file.write("last\n")
    assert log.read_text() == "old\nnew\nnew\nlast\n"


def test_write_atomically_writes_to_socket_descriptor():
    sender, receiver = socket.socketpair()  # the standard output of a systemd service
    with sender, receiver:
        write_text(f"/dev/fd/{sender.fileno()}")
        assert receiver.recv(100) == b"new\n"


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_write_atomically_keeps_permissions(mode, tmp_path):
    (path := tmp_path / "a").touch()
    path.chmod(mode)
    with write_atomically(path) as temporary_path:
        temporary_path.write_text("new")
        assert not temporary_path.stat().st_mode & 0o077 & ~mode
    assert stat.S_IMODE(path.stat().st_mode) == mode and path.read_text() == "new"


def test_write_atomically_applies_umask_to_new_file_with_longest_name(tmp_path):
    (reference := tmp_path / "reference").touch()
    write_text(path := tmp_path / ("a" * 255))
    assert path.stat().st_mode == reference.stat().st_mode


def test_writes_sync_content_before_rename_and_directory_after(tmp_path, monkeypatch):
    calls = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: calls.append((os.fstat(descriptor).st_ino, path.exists())))
    write_text(path := tmp_path / "a")
    assert calls == [(path.stat().st_ino, False), (tmp_path.stat().st_ino, True)]
    path = tmp_path / "dataset/videos/a"
    with write_directory_atomically(tmp_path / "dataset", "marker") as staging_directory:
        (staging_directory / "videos").mkdir()
        (staging_directory / "videos/a").touch()
    assert {(path.stat().st_ino, False), ((tmp_path / "dataset").stat().st_ino, True)} <= set(calls)


def test_write_errors_name_requested_output(tmp_path):
    def fail_without_path(path):
        raise OSError(errno.ENOSPC, "No space left on device")

    output = tmp_path / "output"
    for open_output, fail, expected_path in (
        (write_atomically, fail_without_path, output),
        (write_atomically, Path.mkdir, output),
        (create_staging_directory, fail_without_path, output),
        (create_staging_directory, lambda path: (path / "absent/a").touch(), output / "absent/a"),
    ):
        with pytest.raises(OSError) as error_info, open_output(output) as path:
            fail(path)
        assert error_info.value.filename == str(expected_path)
    assert not list_names(tmp_path)
    with pytest.raises(OSError, match="/dev/full"):
        write_text("/dev/full")
    with pytest.raises(OSError, match=r"absent'$"), write_atomically(output):
        (tmp_path / "absent").read_text()


def test_next_write_removes_temporary_paths_of_dead_processes_only(tmp_path):
    (dataset := tmp_path / "dataset").mkdir()
    with start_writer(tmp_path / "live", tmp_path / "live_dataset"):
        with start_writer(tmp_path / "dead", dataset) as process:
            process.kill()
        unrelated_names = [f".download.{process.pid}.part", f".a.{process.pid}.mmedge-00000000.part"]
        for name in (*unrelated_names, f".a.{process.pid}.part", expired_name := ".b.1.mmedge-00000000.part"):
            (tmp_path / name).touch()
        os.utime(tmp_path / expired_name, (0, 0))
        write_text(tmp_path / "a")
        with write_directory_atomically(dataset, "b") as staging_directory:
            (staging_directory / "b").touch()
    assert list_names(tmp_path) == sorted(["a", "dataset", "live", "live_dataset", *unrelated_names])
    assert list_names(dataset) == ["b"]


def test_check_replaceable_rejects_only_foreign_content(tmp_path):
    def is_own_output(path):
        return path.read_text() == "own"

    path = tmp_path / "a"
    check_replaceable(path, is_own_output, overwrite=False)
    for content in (b"", b"own"):
        path.write_bytes(content)
        check_replaceable(path, is_own_output, overwrite=False)
    for content in (b"other", b"\xff"):
        path.write_bytes(content)
        check_replaceable(path, is_own_output, overwrite=True)
        with pytest.raises(MMEdgeError, match=f"{path} .* --overwrite"):
            check_replaceable(path, is_own_output, overwrite=False)
