"""Fixtures for the tests of `mmedge data import`."""

import itertools

import pytest
from commands import capture_cli_error, import_and_read_rows


class TextImporter:
    """Writes text to a label file with a given suffix, and imports it into a new directory on each call."""

    def __init__(self, directory, default_videos):
        self._directory = directory
        self._default_videos = default_videos
        self._output_directories = (directory / f"dataset{index}" for index in itertools.count())

    def _write_label_file(self, suffix, text):
        path = self._directory / f"labels.{suffix}"
        path.write_text(text, "utf-8")
        return path

    def import_rows(self, suffix, text, *options, videos=None):
        arguments = self._write_label_file(suffix, text), "--videos", videos or self._default_videos, *options
        return import_and_read_rows(next(self._output_directories), *arguments)

    def import_frame_indices(self, suffix, text, *options, videos=None):
        return [row[1] for row in self.import_rows(suffix, text, *options, videos=videos)]

    def capture_error(self, suffix, text, *options):
        arguments = self._write_label_file(suffix, text), "--videos", self._default_videos, *options
        return capture_cli_error("data", "import", *arguments, "--out", next(self._output_directories))


@pytest.fixture
def importer(videos_path, tmp_path):
    return TextImporter(tmp_path, videos_path)
