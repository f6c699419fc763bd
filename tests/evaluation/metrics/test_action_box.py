from multiprocessing.pool import ThreadPool

import numpy as np
import pytest
import torch
from mmaction.evaluation import AVAMetric

from mmedge.evaluation.metrics.action_box import ActionBoxMetric

BOX = [10, 10, 50, 50]
DISJOINT_BOX = [100, 100, 140, 140]


def stack_column(pairs, index, width):
    return np.array([pair[index] for pair in pairs], np.float32).reshape(-1, width)


def build_sample(frame_index, detections=(), ground_truth=(), video="a"):
    """Return a data sample. `detections` holds (box, scores) pairs, and `ground_truth` holds (box, labels) pairs."""
    pairs = [*detections, *ground_truth]
    class_count = len(pairs[0][1]) if pairs else 2
    return dict(
        video_id=video,
        frame=frame_index,
        pred_instances=dict(
            bboxes=torch.tensor(stack_column(detections, 0, 4)),
            scores=torch.tensor(stack_column(detections, 1, class_count)),
        ),
        truth=dict(
            boxes=stack_column(ground_truth, 0, 4),
            labels=stack_column(ground_truth, 1, class_count),
            ids=np.full(len(ground_truth), -1),
        ),
    )


def build_true_positive(frame_index):
    return build_sample(frame_index, [(BOX, [0.5, 0])], [(BOX, [1, 0])])


def compute_metrics(samples, class_count=2, **options):
    metric = ActionBoxMetric(**options)
    metric.dataset_meta = dict(classes=list("abcdef")[:class_count])
    metric.process(None, samples)
    return metric.compute_metrics(metric.results)


@pytest.mark.parametrize("seed", range(3))
def test_frame_map_equals_mmaction2_ava_metric(seed, tmp_path, monkeypatch):
    rng = np.random.default_rng(seed)
    class_count = 4
    samples, rows = [], []
    scores = iter(rng.permutation(np.arange(100, 10_000)) / 10_000)  # AVAMetric's CSV file keeps four decimals
    for second in range(902, 962):
        corners = rng.uniform(0.1, 0.5, (rng.integers(0, 4), 2))
        boxes = np.hstack([corners, corners + rng.uniform(0.2, 0.4, corners.shape)]).round(3)
        labels = np.eye(class_count)[rng.integers(class_count, size=(len(boxes), 2))].max(axis=1)
        noisy_boxes = np.repeat(boxes, 2, 0) + rng.normal(0, 0.03, (2 * len(boxes), 4))
        predicted_boxes = np.vstack([noisy_boxes, [0, 0, 0.4, 0.4]]).round(3)
        detections = [(box, [next(scores) for _ in range(class_count)]) for box in predicted_boxes]
        samples.append(build_sample(second, detections, list(zip(boxes, labels, strict=True))))
        for box_index, class_index in np.argwhere(labels):
            rows.append(f"a,{second},{','.join(map(str, boxes[box_index]))},{class_index + 1},0\n")

    # AVAMetric starts 32 worker processes. Unless they are forked, each one imports MMAction2.
    monkeypatch.setattr("multiprocessing.Pool", lambda process_count: ThreadPool(1))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "truth.csv").write_text("".join(rows))
    (tmp_path / "excluded.csv").write_text("b,902\n")
    label_map = "".join(f'item {{\n  name: "{index}"\n  id: {index + 1}\n}}\n' for index in range(class_count))
    (tmp_path / "map").write_text(label_map)
    reference_metric = AVAMetric("truth.csv", "excluded.csv", "map", num_classes=class_count + 1)
    for sample in samples:
        instances = sample["pred_instances"]
        padded = instances | dict(scores=torch.nn.functional.pad(instances["scores"], (1, 0)))
        reference_metric.process(None, [dict(video_id="a", timestamp=sample["frame"], pred_instances=padded)])
    expected = reference_metric.compute_metrics(reference_metric.results)["overall"]
    assert 0.1 < expected < 0.9
    actual = compute_metrics(samples, class_count, protocol="labelled_frames")["frame_mAP"] / 100
    assert actual == pytest.approx(expected, abs=1e-4)


def test_frame_map_counts_detections_in_idle_frames_except_in_yowov2_protocols():
    samples = [build_true_positive(0), build_sample(4, [(BOX, [0.9, 0])])]
    assert compute_metrics(samples)["frame_mAP"] == 50
    for protocol in ("yowov2_ucf24", "yowov2_ava"):
        assert compute_metrics(samples, protocol=protocol)["frame_mAP"] == 100


def test_metric_scores_class_without_detections_as_zero():
    samples = [build_true_positive(0), build_sample(0, ground_truth=[(BOX, [0, 1])], video="b")]
    assert compute_metrics(samples, video_ious=[0.5]) == {"frame_mAP": 50, "video_mAP@0.5": 50}


def test_yowov2_ava_protocol_scores_every_fourth_second():
    samples = [build_true_positive(904), build_sample(905, ground_truth=[(BOX, [1, 0])])]
    assert compute_metrics(samples)["frame_mAP"] == 50
    assert compute_metrics(samples, protocol="yowov2_ava")["frame_mAP"] == 100


def test_video_map_trims_tubes_except_in_yowov2_ucf24_protocol():
    samples = [build_true_positive(index) if 10 <= index < 18 else build_sample(index) for index in range(30)]
    assert compute_metrics(samples, video_ious=[0.9])["video_mAP@0.9"] == 100
    untrimmed = compute_metrics(samples, video_ious=[0.2, 0.5], protocol="yowov2_ucf24")  # the temporal IoU is 8 / 30
    assert (untrimmed["video_mAP@0.2"], untrimmed["video_mAP@0.5"]) == (100, 0)


def test_video_map_links_two_people_across_missed_frame():
    people = [(BOX, [1, 0]), (DISJOINT_BOX, [1, 0])]
    samples = [build_sample(index, people[::-1] if index % 2 else people, people) for index in range(10)]
    samples[5] = build_sample(5, [], people)
    assert compute_metrics(samples, video_ious=[0.9])["video_mAP@0.9"] == 100
