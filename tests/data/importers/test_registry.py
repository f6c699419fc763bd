"""Selection of a reader for each label file, and the equivalence of all label formats."""

from types import SimpleNamespace

import numpy as np
import pytest
from commands import capture_cli_error, import_and_read_rows, run_cli
from hypothesis import given, settings
from hypothesis import strategies as st
from label_files import (
    BOXES_CSV_HEADER,
    FRAME_COUNT,
    LABEL_WRITERS,
    SAMPLE_BOX,
    SAMPLE_TRACKS,
    Track,
    build_expected_rows,
    write_boxes_csv,
    write_label_studio_json,
)

from mmedge.data.annotations.box_table import create_table
from mmedge.data.importers import registry
from mmedge.data.importers.context import VideoLabels


@pytest.mark.parametrize("write_labels", LABEL_WRITERS.values(), ids=LABEL_WRITERS)
def test_import_writes_identical_csv_for_every_format(write_labels, videos_path, tmp_path):
    arguments = write_labels(tmp_path, SAMPLE_TRACKS)
    run_cli("data", "import", *arguments, "--videos", videos_path, "--out", tmp_path / "dataset")
    (tmp_path / "expected").mkdir()
    (expected_path,) = write_boxes_csv(tmp_path / "expected", SAMPLE_TRACKS)
    assert (tmp_path / "dataset/boxes.csv").read_bytes() == expected_path.read_bytes()


@st.composite
def generate_tracks(draw):
    """Return up to three tracks with distinct boxes, in order of their first frames."""
    first_frames = sorted(draw(st.lists(st.integers(0, FRAME_COUNT - 1), min_size=1, max_size=3)))
    return [
        Track(
            video=draw(st.sampled_from(["a.mp4", "b.mp4"])),
            first_frame=first_frame,
            last_frame=draw(st.integers(first_frame, FRAME_COUNT - 1)),
            box=(10 * index, 1, 10 * index + 9, 20),
            speed=draw(st.sampled_from([0, 0.25])),
            actions=tuple(sorted(draw(st.sets(st.sampled_from(["fall", "sit", "walk"]), min_size=1)))),
        )
        for index, first_frame in enumerate(first_frames)
    ]


@pytest.mark.parametrize("example_count", [25, pytest.param(80, marks=pytest.mark.slow)])
def test_import_preserves_arbitrary_tracks_in_every_format(example_count, videos_path, tmp_path_factory):
    @settings(max_examples=example_count)
    @given(generate_tracks(), st.sampled_from(sorted(LABEL_WRITERS)))
    def check_round_trip(tracks, format_name):
        directory = tmp_path_factory.mktemp("tracks")
        arguments = LABEL_WRITERS[format_name](directory, tracks)
        rows = import_and_read_rows(directory / "dataset", *arguments, "--videos", videos_path)
        assert rows == build_expected_rows(tracks)

    check_round_trip()


INVALID_FILES = {
    "unknown suffix": ("a.xlsx", b"PK", "unsupported format"),
    "utf-16": ("a.csv", BOXES_CSV_HEADER.encode("utf-16"), "not UTF-8"),
    "other csv": ("a.csv", b"film,when,left\n", "no header row"),
    "corrupt zip": ("a.zip", b"not a zip", "not a zip file"),
    "truncated xml": ("a.xml", b"<annotations><track>", "invalid XML"),
    "other xml": ("a.xml", b"<annotation/>", "root element <annotation>, expected <annotations>"),
    "wrong json type": ("a.json", b'{"data": {"video": "a.mp4"}, "annotations": 3}', "not a Label Studio export"),
    "deeply nested json": ("a.json", b"[" * 100_000, "not a Label Studio export"),
    "coco json": ("a.json", b'{"images": [], "annotations": []}', "No box with an action"),
    "corrupt mat": ("a.mat", b"MATLAB", "does not have the structure of UCF101-24's"),
}


@pytest.mark.parametrize(("filename", "content", "message"), INVALID_FILES.values(), ids=INVALID_FILES)
def test_import_rejects_file_in_unsupported_format(filename, content, message, videos_path, tmp_path):
    (path := tmp_path / filename).write_bytes(content)
    assert message in capture_cli_error("data", "import", path, "--videos", videos_path, "--out", tmp_path / "dataset")


@pytest.mark.parametrize(("suffix", "write_labels"), [(".csv", write_boxes_csv), (".json", write_label_studio_json)])
def test_readers_with_same_suffix_are_selected_by_content(suffix, write_labels, videos_path, tmp_path, monkeypatch):
    def read_video_labels(path, context):
        yield VideoLabels("c.mp4", create_table(np.array([7]), SAMPLE_BOX, context.actions.get_or_add_index("sit")))

    custom_reader = SimpleNamespace(
        SUFFIXES=(suffix,),
        matches_file=lambda path, context: path.read_text() == "custom",
        read_video_labels=read_video_labels,
    )
    monkeypatch.setattr(registry, "READERS", (custom_reader, *registry.READERS))
    write_labels(tmp_path, SAMPLE_TRACKS)
    (tmp_path / f"custom{suffix}").write_text("custom")
    rows = import_and_read_rows(tmp_path / "dataset", tmp_path, "--videos", videos_path)
    assert rows == [*build_expected_rows(SAMPLE_TRACKS), ("c.mp4", 7, SAMPLE_BOX, "sit", "")]


def test_find_label_files_skips_auxiliary_files_and_subdirectories(tmp_path):
    (tmp_path / "nested").mkdir()
    for name in ("a.CSV", "b.xml", "b.labels.json", "train.txt", "NOTES.TXT", "val_excluded.csv", "nested/c.csv"):
        (tmp_path / name).touch()
    assert registry.find_label_files(tmp_path) == [tmp_path / "a.CSV", tmp_path / "b.xml"]


def test_import_accepts_csv_with_txt_suffix(importer):
    assert importer.import_frame_indices("txt", BOXES_CSV_HEADER + "a.mp4,3,1,1,9,9,walk,") == [3]
