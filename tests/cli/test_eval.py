"""`mmedge eval` with the bundled model, using that model's predictions as labels."""

import csv
import os
import re
import shutil
from html.parser import HTMLParser

import pytest
from commands import UNSAFE_HTML, capture_cli_error, import_and_read_rows, run_and_read_results, run_cli, run_subprocess
from live_sources import BACKEND_OPTIONS
from pictures import DEMO_CLIP

from mmedge.formats.manifest import Manifest
from mmedge.utils.resources import BUNDLED_MODEL


class ParsedHtml(HTMLParser):
    """The start tags, with their attributes, and the text of an HTML document."""

    def __init__(self, html):
        super().__init__()
        self.tags = []
        self.text = ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def run_results(tmp_path_factory):
    return run_and_read_results(tmp_path_factory.mktemp("results"), DEMO_CLIP, "--threshold", 0.4, *BACKEND_OPTIONS)


def create_dataset(directory, results, extra_rows=()):
    """Import `results` of `mmedge run` and `extra_rows` as the test split of a dataset, and return its path."""
    header = "video", "frame", "x1", "y1", "x2", "y2", "action", "person"
    rows = [
        (DEMO_CLIP.name, result["frame"], *person["box"], action.upper(), person["id"])
        for result in results
        for person in result["people"]
        for action in person["actions"]
    ]
    with (directory / "labels.csv").open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows, *extra_rows])
    dataset = directory / "dataset"
    import_and_read_rows(dataset, directory / "labels.csv", "--videos", DEMO_CLIP, "--gaps", "idle")
    (dataset / "train.txt").rename(dataset / "test.txt")
    return dataset


def get_action_scores(results):
    return [[person["actions"] for person in result["people"] if person["actions"]] for result in results]


def test_eval_matches_run_and_saves_thresholds_that_run_uses(run_results, tmp_path, capsys):
    bundle = shutil.copytree(BUNDLED_MODEL, tmp_path / "bundle")
    dataset = create_dataset(tmp_path, run_results)
    run_cli("eval", bundle, dataset, "--save-thresholds", *BACKEND_OPTIONS)
    assert "frame-mAP 100.0 on 120 frames" in capsys.readouterr().out
    thresholds = Manifest.read(bundle).action_thresholds
    assert thresholds and all(0.3 < threshold < 0.5 for threshold in thresholds.values())

    run_arguments = DEMO_CLIP, "--model", bundle, *BACKEND_OPTIONS
    results = run_and_read_results(tmp_path, *run_arguments)
    assert get_action_scores(results) == get_action_scores(run_results)
    overridden = get_action_scores(run_and_read_results(tmp_path, *run_arguments, "--threshold", 0.6))
    assert min(score for frame in overridden for person in frame for score in person.values()) >= 0.6
    assert "part of the package" in capture_cli_error("eval", BUNDLED_MODEL, dataset, "--save-thresholds")


def test_eval_writes_self_contained_html_and_scores_unknown_action_as_zero(run_results, tmp_path, capsys):
    dataset = create_dataset(tmp_path, run_results, [(DEMO_CLIP.name, 7, 1, 1, 30, 60, UNSAFE_HTML, 99)])
    run_cli("eval", BUNDLED_MODEL, dataset, *BACKEND_OPTIONS)
    output = capsys.readouterr().out
    known_count = len({action for frame in get_action_scores(run_results) for person in frame for action in person})
    assert f"frame-mAP {100 * known_count / (known_count + 1):.1f}" in output
    assert re.search(f"{re.escape(UNSAFE_HTML)} +0.0", output)

    page = ParsedHtml((dataset / "eval.html").read_text("utf-8"))
    urls = [attributes[name] for _, attributes in page.tags for name in ("src", "href") if name in attributes]
    assert urls and all(url.startswith("data:image/jpeg;base64,") for url in urls)
    tag_names = [tag for tag, _ in page.tags]
    assert tag_names.count("svg") == known_count + 1 and "script" not in tag_names
    assert UNSAFE_HTML in page.text and str(tmp_path) not in page.text


def test_eval_skips_unlabelled_video_without_changing_scores(run_results, tmp_path, capsys):
    dataset = create_dataset(tmp_path, [run_results[0], run_results[-1]])
    rows = (dataset / "boxes.csv").read_text().splitlines(keepends=True)
    (dataset / "boxes.csv").write_text("".join(row for row in rows if ",,," not in row or ",0,,," in row))
    run_cli("eval", BUNDLED_MODEL, dataset, *BACKEND_OPTIONS)
    assert "frame-mAP 100.0 on 2 frames" in capsys.readouterr().out


def test_eval_rejects_disjoint_classes_and_missing_split(tmp_path):
    dataset = create_dataset(tmp_path, [], [(DEMO_CLIP.name, 7, 1, 1, 30, 60, "weld", 0)])
    message = capture_cli_error("eval", BUNDLED_MODEL, dataset, *BACKEND_OPTIONS)
    assert "has none of the dataset's actions" in message
    assert "has no val.txt" in capture_cli_error("eval", BUNDLED_MODEL, dataset, "--split", "val")
    assert not list(dataset.glob("*.html*"))


def test_eval_and_data_commands_do_not_import_training_stack():
    modules = ", ".join(f"mmedge.cli.{name}" for name in ("data.import_", "data.check", "eval"))
    imported = run_subprocess("python", "-c", f"import sys, {modules}; print(*sys.modules)").stdout.split()
    assert "mmedge.evaluation.report.rendering" in imported
    assert not {"torch", "mmengine", "cv2", "scipy"} & set(imported)


def test_eval_replaces_only_own_report_unless_overwrite(run_results, tmp_path):
    dataset = create_dataset(tmp_path, [run_results[5]]).rename(tmp_path / os.fsdecode(b"dataset\xff"))
    rows = (dataset / "boxes.csv").read_text().splitlines(keepends=True)
    (dataset / "boxes.csv").write_text("".join(row for row in rows if ",,," not in row))
    (report_path := tmp_path / "index.html").write_text("<title>Notes on mmedge eval</title>")
    arguments = "eval", BUNDLED_MODEL, dataset, "--out", report_path, *BACKEND_OPTIONS
    assert "--overwrite" in capture_cli_error(*arguments)
    assert "Notes" in report_path.read_text()
    run_cli(*arguments, "--overwrite")
    run_cli(*arguments)
    assert "Frame-mAP" in report_path.read_text("utf-8")
