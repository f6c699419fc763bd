"""The signals that stop `mmedge run`."""

import os
import pty
import signal
import subprocess
from contextlib import contextmanager

import pytest
from commands import ENVIRONMENT, parse_jsonl, read_jsonl
from live_sources import BACKEND_OPTIONS
from pictures import DEMO_CLIP

from mmedge.cli.signals import catch_stop_signals
from mmedge.video.reader import VideoFile


def count_frames(path):
    with VideoFile(path) as video:
        return len(list(video))


@contextmanager
def set_signal_handler(number, handler):
    previous_handler = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, previous_handler)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT])
def test_signal_requests_stop(number):
    def fail(*arguments):
        pytest.fail("the signal was not caught")

    with set_signal_handler(number, fail):
        with catch_stop_signals() as is_stop_requested:
            assert not is_stop_requested()
            signal.raise_signal(number)
            assert is_stop_requested()
        assert signal.getsignal(number) is fail


def test_sighup_stays_ignored_under_nohup():
    with set_signal_handler(signal.SIGHUP, signal.SIG_IGN), catch_stop_signals() as is_stop_requested:
        signal.raise_signal(signal.SIGHUP)
        assert not is_stop_requested()


def test_closed_terminal_ends_events_and_completes_outputs(tmp_path):
    def attach_terminal():
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
        os.login_tty(terminal)

    controller, terminal = pty.openpty()
    read_descriptor, write_descriptor = os.pipe()
    output_options = "--jsonl", "a.jsonl", "--events", f"/dev/fd/{write_descriptor}", "--video", "a.mp4"
    command = ["mmedge", "run", *[DEMO_CLIP] * 30, *BACKEND_OPTIONS, *output_options]
    options = dict(env=ENVIRONMENT, cwd=tmp_path, preexec_fn=attach_terminal, pass_fds=[write_descriptor])
    with subprocess.Popen(command, **options) as process, os.fdopen(read_descriptor) as event_lines:
        os.close(terminal)
        os.close(write_descriptor)
        first_line = event_lines.readline()
        os.close(controller)
        event_types = [event["event"] for event in parse_jsonl(first_line + event_lines.read())]
    assert process.returncode == 130
    assert event_types.count("start") == event_types.count("end") > 0
    assert not list(tmp_path.glob(".*"))
    assert sum(map(count_frames, tmp_path.glob("a-*.mp4"))) == len(read_jsonl(tmp_path / "a.jsonl")) > 0
