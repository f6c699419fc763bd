"""`mmedge run` and `mmedge eval` with the model that was trained on synthetic videos."""

import csv
import re

import av
import numpy as np
import pytest
from commands import read_jsonl, run_cli

from mmedge.core.boxes import compute_iou
from mmedge.video.reader import VideoFile


def test_run_reports_and_draws_people_and_actions(bundle, clip, tmp_path, capsys):
    video_path = tmp_path / "a.mp4"
    run_cli("run", clip, "--model", bundle, "--jsonl", tmp_path / "a.jsonl", "--video", video_path)
    captured = capsys.readouterr()
    assert "60/60" in captured.err and re.search(r"Running .* on \w+ in \w+", captured.err)
    assert not captured.out

    records = read_jsonl(tmp_path / "a.jsonl")
    assert [(record["source"], record["frame"], record["time"]) for record in records] == [
        (str(clip), index, round(index / 30, 4)) for index in range(60)
    ]
    rows = csv.DictReader((clip.parents[1] / "boxes.csv").read_text().splitlines())
    labels = [row for row in rows if row["video"] == clip.name and row["action"] and int(row["frame"]) >= 8]
    correct_count = 0
    for label in labels:
        box = np.array([float(label[column]) for column in ("x1", "y1", "x2", "y2")])
        people = records[int(label["frame"])]["people"]
        matches = [person for person in people if compute_iou(box, np.array(person["box"])) > 0.5]
        correct_count += any(next(iter(person["actions"]), None) == label["action"] for person in matches)
    assert correct_count > 0.8 * len(labels)
    assert not records[-1]["people"]
    assert set(records[20]["people"][0]) == {"id", "box", "score", "actions"}

    data = video_path.read_bytes()
    assert data.index(b"moov") < data.index(b"mdat")
    with av.open(video_path) as container:
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")
    changed_fractions = []
    with VideoFile(video_path) as annotated_video, VideoFile(clip) as source_video:
        for annotated, original in zip(annotated_video, source_video, strict=True):
            assert annotated.time == pytest.approx(original.time)
            changed_fractions.append((np.abs(annotated.to_rgb().astype(int) - original.to_rgb()) > 60).mean())
    assert changed_fractions[20] > 0.01 > changed_fractions[-1]


def test_eval_accepts_yowov2_bundle(bundle, project, tmp_path, capsys):
    run_cli("eval", bundle, project / "data/synth", "--out", tmp_path / "page.html")
    assert float(capsys.readouterr().out.partition("frame-mAP ")[2].split()[0]) > 70
