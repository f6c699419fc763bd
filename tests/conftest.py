"""Fixtures that need no torch."""

import os
import uuid

import pytest
from commands import ENVIRONMENT, run_cli
from hypothesis import settings
from video_files import make_numbered_image, write_video

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Run the tests that share a slow fixture in one process."""
    trained_model_paths = {item.path for item in items if "checkpoint" in item.fixturenames}
    for item in items:
        item.add_marker(
            pytest.mark.xdist_group("trained" if item.path in trained_model_paths else item.nodeid.partition("::")[0])
        )


@pytest.fixture(scope="session", autouse=True)
def isolated_cache_directory(tmp_path_factory):
    """Keep the back end selection and the engines of the tests out of the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        for environment in (os.environ, ENVIRONMENT):
            patch.setitem(environment, "XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))
        yield


@pytest.fixture(autouse=True)
def state_directory(tmp_path_factory, monkeypatch):
    """Give each test its own default directory for the event store, outside the user's state directory."""
    directory = tmp_path_factory.getbasetemp() / "state" / uuid.uuid4().hex
    for environment in (os.environ, ENVIRONMENT):
        monkeypatch.setitem(environment, "XDG_STATE_HOME", str(directory))
        monkeypatch.delitem(environment, "STATE_DIRECTORY", raising=False)
    return directory / "mmedge"


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    """A working directory, with generated data where the configs look for it."""
    directory = tmp_path_factory.mktemp("project")
    run_cli("data", "synth", "--layout", "mmedge", "--out", directory / "data/synth")
    run_cli("data", "synth", "--layout", "ava", "--out", directory / "data/ava")
    return directory


@pytest.fixture(scope="session")
def clip(project):
    return project / "data/synth/videos/test_0.mp4"


@pytest.fixture(scope="session")
def videos_path(tmp_path_factory):
    """A directory with three different videos of 40 frames at 25 fps."""
    directory = tmp_path_factory.mktemp("videos")
    for first_index, name in enumerate(("a.mp4", "b.mp4", "c.mp4")):
        write_video(directory / name, [make_numbered_image(first_index + index) for index in range(40)], fps=25)
    return directory
