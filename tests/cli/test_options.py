"""The argument parser."""

import pytest
from commands import run_cli
from pictures import DEMO_CLIP

COMMANDS = (
    "run",
    "verify",
    "bench",
    "export",
    "convert",
    "eval",
    "data import",
    "data check",
    "data synth",
    "data split",
)


@pytest.mark.parametrize("option", ["--unknown", "--rate", "--site"])
def test_cli_redacts_url_passed_to_wrong_option(option, capsys, monkeypatch):
    monkeypatch.delattr("mmedge.runtime.sources.packet_reader.open_stream")  # the URL must never be opened
    with pytest.raises(SystemExit) as exit_info:
        run_cli("run", DEMO_CLIP, option, "rtsp://admin:hunter2@127.0.0.1/live")
    assert "hunter2" not in f"{exit_info.value.code}{capsys.readouterr()}"


@pytest.mark.parametrize("command", COMMANDS)
def test_cli_prints_help(command, capsys):
    with pytest.raises(SystemExit) as exit_info:
        run_cli(*command.split(), "--help")
    assert exit_info.value.code == 0
    assert f"mmedge {command}" in capsys.readouterr().out
