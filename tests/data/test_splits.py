"""`mmedge data split`."""

from collections import Counter

import numpy as np
import pytest
from commands import capture_cli_error, run_cli


def create_empty_videos(root, names):
    for name in names:
        (root / "videos" / name).parent.mkdir(parents=True, exist_ok=True)
        (root / "videos" / name).touch()
    return root


def create_ucf11_dataset(root):
    """Create 25 source groups for each of two actions, and two files that are not videos. Return the video names."""
    clip_counts = np.random.default_rng(0).integers(4, 9, 25)
    names = [
        f"{action}/v_{action}_{group:02d}/v_{action}_{group:02d}_{clip:02d}.mpg"
        for action in ("biking", "walk_dog")
        for group, clip_count in enumerate(clip_counts)
        for clip in range(clip_count)
    ]
    create_empty_videos(root, [*names, "biking/Annotation/v_biking_01_01.xgtf", "biking/._v_biking_01_01.mpg"])
    return names


def read_splits(root, splits=("train", "val", "test")):
    return [(root / f"{split}.txt").read_text().splitlines() for split in splits]


@pytest.mark.parametrize(("options", "has_leaks"), [([], False), (["--by", "clip"], True)], ids=["source", "clip"])
def test_ucf11_split_is_70_15_15_for_each_action(options, has_leaks, tmp_path):
    names = create_ucf11_dataset(tmp_path)
    run_cli("data", "split", "UCF11", tmp_path, *options)
    splits = read_splits(tmp_path)
    assert sorted(video for videos in splits for video in videos) == sorted(names)
    for videos, fraction in zip(splits, (0.7, 0.15, 0.15), strict=True):
        counts = Counter(video.split("/")[0] for video in videos)
        assert [2 * count / len(names) for count in counts.values()] == pytest.approx([fraction] * 2, abs=0.05)
    groups_per_split = [{video.split("/")[1] for video in videos} for videos in splits]
    assert (sum(map(len, groups_per_split)) > 50) == has_leaks


def test_olympic_split_groups_source_across_actions(tmp_path):
    names = [
        f"{action}/-a_{source}B_0000{clip}_00169.seq"
        for action in ("hammer", "discus")
        for source in range(20)
        for clip in (1, 2)
    ]
    run_cli("data", "split", "olympic", create_empty_videos(tmp_path, names))
    assert [len({video.split("_")[1] for video in videos}) for videos in read_splits(tmp_path)] == [14, 3, 3]


def test_weizmann_split_has_three_folds_by_person(tmp_path):
    people = ["daria", "denis", "eli", "ido", "ira", "lena", "lyova", "moshe", "shahar"]
    names = [f"{action}/{person}_{action}.avi" for action in ("bend", "run") for person in people]
    run_cli("data", "split", "weizmann", create_empty_videos(tmp_path, [*names, "run/lena_run2.avi"]))
    for fold in (1, 2, 3):
        train_people, test_people = (
            {video.split("/")[1].split("_")[0] for video in videos}
            for videos in read_splits(tmp_path, [f"train{fold}", f"test{fold}"])
        )
        assert test_people == set(people[3 * fold - 3 : 3 * fold])
        assert train_people == set(people) - test_people


def test_split_does_not_overwrite_different_split(tmp_path):
    create_ucf11_dataset(tmp_path)
    for _ in range(2):
        run_cli("data", "split", "ucf11", tmp_path)
    original_splits = read_splits(tmp_path)
    assert "contains a different split" in capture_cli_error("data", "split", "ucf11", tmp_path, "--seed", 1)
    assert read_splits(tmp_path) == original_splits


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ([], "a directory of videos for each of at least 2 actions"),
        (["UCF11/a/v_a_01_01.mpg", "UCF11/b/v_b_01_01.mpg"], "a directory of videos for each of at least 2 actions"),
        (["a/v_a_01_01.mpg", "b/holiday.mp4"], "holiday.mp4 is not named like"),
        (["a/v_a_01_01.mpg", "b/v_b_01_01.mpg"], "too few source videos"),
    ],
)
def test_split_rejects_invalid_directory_without_writing_lists(names, message, tmp_path):
    assert message in capture_cli_error("data", "split", "ucf11", create_empty_videos(tmp_path, names))
    assert not list(tmp_path.glob("*.txt"))


def test_split_rejects_file_name_that_is_not_utf8(tmp_path):
    names = [f"{action}/{person}_x.avi" for action in ("bend", "\udcd7\udcdf") for person in ("eli", "ido", "ira")]
    assert "not valid UTF-8" in capture_cli_error("data", "split", "weizmann", create_empty_videos(tmp_path, names))
    assert not list(tmp_path.glob("*.txt"))
