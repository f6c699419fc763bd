"""ONNX, MMDetection and callable person detectors, in a bundle and in `mmedge run`."""

import shutil
from itertools import pairwise

import numpy as np
import pytest
import torch
from commands import CPU_BACKENDS, capture_cli_error, run_and_read_results, run_cli
from detector_files import MMDET_CONFIGS, FakeYoloDetector, write_onnx
from mmaction.registry import MODELS
from mmdet.structures import DetDataSample
from mmengine import Config
from mmengine.model import revert_sync_batchnorm
from model_builders import SMALL_CACHE_CONFIG
from pictures import read_video_frames

from mmedge.core.boxes import compute_iou
from mmedge.deploy.clip_format import ClipFormat
from mmedge.runtime import MMEdgeError, Model

YOLOX_CONFIG = MMDET_CONFIGS / "yolox/yolox_nano_8xb8-300e_coco.py"
RTMDET_CONFIG = MMDET_CONFIGS / "rtmdet/rtmdet_tiny_8xb32-300e_coco.py"


@pytest.fixture(scope="module")
def label_rows(project):
    """The boxes.csv rows of a test video whose two figures perform different actions."""
    rows = [line.split(",") for line in (project / "data/synth/boxes.csv").read_text().splitlines()]
    for name in (project / "data/synth/test.txt").read_text().split():
        video_rows = [row for row in rows if row[0] == name and row[6]]
        if len({row[6] for row in video_rows}) == 2:
            return video_rows
    raise AssertionError("No generated test video has two different actions.")


@pytest.fixture(scope="module")
def video(project, label_rows):
    return project / "data/synth/videos" / label_rows[0][0]


@pytest.fixture(scope="module", params=["yolov5", "yolov8"])
def yolo_bundle(request, cache_checkpoint, tmp_path_factory):
    directory = tmp_path_factory.mktemp(request.param)
    bundle = directory / "bundle"
    onnx_options = dict(dynamic_axes={"images": {0: "batch"}}) if request.param == "yolov8" else {}
    detector_path = write_onnx(directory / "yolo.onnx", FakeYoloDetector(request.param), **onnx_options)
    options = "--detector", detector_path, "--cfg-options", "person_detector.person_class=1"
    run_cli("export", SMALL_CACHE_CONFIG, cache_checkpoint, "--out", bundle, "--backend", "tensorrt", *options)
    detector_path.unlink()
    return bundle


@pytest.fixture(scope="module")
def bundle_without_detector(cache_checkpoint, tmp_path_factory):
    bundle = tmp_path_factory.mktemp("without_detector") / "bundle"
    run_cli("export", SMALL_CACHE_CONFIG, cache_checkpoint, "--out", bundle)
    return bundle


def to_bgr_tensor(rgb):
    return torch.tensor(rgb[..., ::-1].copy()).permute(2, 0, 1)


@torch.no_grad()
def build_seeded_detector(config, rgb):
    """Build an MMDetection model with seeded weights, and batch norm statistics that suit `rgb`."""
    torch.manual_seed(0)
    detector = revert_sync_batchnorm(MODELS.build(dict(config.model, _scope_="mmdet")))
    for module in detector.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = None
            module.weight.fill_(0.3)
            module.bias.fill_(0.3)
        elif isinstance(module, torch.nn.Conv2d) and module.out_channels == 4:  # predict plausible box sizes
            module.weight.mul_(0.1)
            module.bias.fill_(1)
    # The statistics must also suit the generated frame that export verifies on.
    generated_frame = ClipFormat(1, 30, (96, 64)).generate_frames(1)[0].repeat(2, axis=0).repeat(2, axis=1)
    batch = dict(inputs=[to_bgr_tensor(rgb), to_bgr_tensor(generated_frame)], data_samples=None)
    detector.train()
    detector(detector.data_preprocessor(batch)["inputs"])
    return detector.eval()


@pytest.mark.parametrize("backend", CPU_BACKENDS)
def test_run_labels_each_person_on_every_frame(yolo_bundle, video, label_rows, backend, tmp_path):
    options = "--model", yolo_bundle, "--backend", backend, "--video", tmp_path / "a.mp4"
    results = run_and_read_results(tmp_path, video, *options)
    expected_counts = [sum(row[1] == str(frame_index) for row in label_rows) for frame_index in range(60)]
    assert [len(result["people"]) for result in results] == expected_counts
    is_correct = []
    for _, frame_index, *box, action, _ in label_rows:
        people = results[int(frame_index)]["people"]
        ious = compute_iou(np.array([person["box"] for person in people]), np.array(box, float))
        person = people[ious.argmax()]
        assert ious.max() > 0.8 and person["score"] == pytest.approx(0.9) and person["id"] in (0, 1)
        is_correct.append(next(iter(person["actions"]), None) == action)
    assert np.mean(is_correct) > 0.75


def test_detect_every_skips_detection_but_updates_actions(yolo_bundle, video, tmp_path):
    results = run_and_read_results(tmp_path, video, "--model", yolo_bundle, "--detect-every", 3, "--threshold", 0)

    def find_changes(field):
        values = [[person[field] for person in result["people"]] for result in results[:12]]
        return [previous != current for previous, current in pairwise(values)]

    assert find_changes("box") == [frame_index % 3 == 0 for frame_index in range(1, 12)]
    assert all(find_changes("actions")[:8])


def test_verify_checks_detector_graph(yolo_bundle, tmp_path, capsys):
    bundle = shutil.copytree(yolo_bundle, tmp_path / "bundle")
    run_cli("verify", bundle)
    assert "OK" in capsys.readouterr().out
    arrays = dict(np.load(bundle / "recording.npz"))
    np.savez(bundle / "recording.npz", **arrays | dict(person_box=arrays["person_box"] + 5))
    assert "'person_box'" in capture_cli_error("verify", bundle)
    (bundle / "detector.onnx").write_bytes(b"truncated")
    assert "detector.onnx is missing, damaged" in capture_cli_error("verify", bundle)


def test_export_without_detector_removes_previous_detector(yolo_bundle, cache_checkpoint, tmp_path):
    bundle = shutil.copytree(yolo_bundle, tmp_path / "bundle")
    run_cli("export", SMALL_CACHE_CONFIG, cache_checkpoint, "--out", bundle)
    assert {path.name for path in bundle.iterdir()} == {"manifest.json", "model.onnx", "recording.npz"}


def test_load_accepts_callable_detector(bundle_without_detector, video):
    detections = [[10, 10, 60, 200, 0.5], [100, 20, 150, 120, 0.8], [300, 0, 400, 50, 0.9]]
    stream = Model.load(bundle_without_detector, detector=lambda rgb: detections).stream()
    rgb = read_video_frames(video, 1)[0]
    result = stream.push(rgb)
    assert result.boxes.tolist() == [[100, 20, 150, 120], [10, 10, 60, 144]] and result.scores.shape == (2, 3)
    detections = []
    assert stream.push(rgb).scores.shape == (0, 3)
    for detections in (None, [1, 2, 3, 4], [[1, 2, np.nan, 4]], [[50, 50, 20, 20]], "people"):  # noqa: B007
        with pytest.raises(MMEdgeError, match="x1, y1, x2, y2"):
            stream.push(rgb)


def test_run_without_detector_suggests_detector_option(bundle_without_detector, video, tmp_path):
    error = capture_cli_error("run", video, "--model", bundle_without_detector, "--jsonl", tmp_path / "a.jsonl")
    assert "--detector" in error
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("config_path", [YOLOX_CONFIG, RTMDET_CONFIG], ids=["yolox", "rtmdet"])
def test_exported_mmdet_detector_matches_mmdet(config_path, cache_checkpoint, video, tmp_path):
    config = Config.fromfile(config_path)
    config.model.bbox_head.num_classes = 2
    config.model.test_cfg.update(score_thr=0.0, nms=dict(type="nms", iou_threshold=1.0), max_per_img=10_000)
    config.dump(tmp_path / "detector.py")
    rgb = read_video_frames(video, 1)[0][:128]
    detector = build_seeded_detector(config, rgb)
    sample = DetDataSample(metainfo=dict(img_shape=(128, 192), scale_factor=(1, 1)))
    with torch.no_grad():
        instances = detector.test_step(dict(inputs=[to_bgr_tensor(rgb)], data_samples=[sample]))[0].pred_instances
    metadata = dict(dataset_meta=dict(classes=("dog", "person")))
    torch.save(dict(state_dict=detector.state_dict(), meta=metadata), tmp_path / "detector.pth")

    bundle = tmp_path / "bundle"
    detector_options = "--detector", tmp_path / "detector.pth", "--detector-config", tmp_path / "detector.py"
    options = "--detect-every", 2, "--cfg-options", "person_detector.size=(192,128)", "person_detector.min_score=0"
    run_cli("export", SMALL_CACHE_CONFIG, cache_checkpoint, "--out", bundle, *detector_options, *options)
    model = Model.load(bundle, "openvino")
    actual = model.detector.predict_candidates(rgb)
    expected = instances[(instances.labels == 1) & (instances.scores > 0)]
    assert len(expected) > 10 and model.detect_every == 2
    for box, score in zip(expected.bboxes.numpy().clip(0, [192, 128] * 2), expected.scores.numpy(), strict=True):
        is_same_box = np.abs(actual["person_box"][0].clip(0, [192, 128] * 2) - box).max(axis=1) < 0.05
        assert (np.abs(actual["person_score"][0, is_same_box] - score) < 1e-4).any()
    assert len(model.stream().push(rgb)) > 1


def test_export_reports_invalid_detector_and_writes_nothing(cache_checkpoint, tmp_path):
    def capture_export_error(detector_path, *options):
        command = "export", SMALL_CACHE_CONFIG, cache_checkpoint, "--out", tmp_path / "out"
        return capture_cli_error(*command, "--detector", detector_path, *options)

    (tmp_path / "text.onnx").write_text("not a model")
    unknown_layout_path = write_onnx(tmp_path / "other.onnx", FakeYoloDetector("unknown"))
    assert "neither YOLOv5's" in capture_export_error(unknown_layout_path)
    two_class_path = write_onnx(tmp_path / "yolo.onnx", FakeYoloDetector("yolov5"))
    assert "has no class 2" in capture_export_error(two_class_path, "--cfg-options", "person_detector.person_class=2")
    assert "Cannot run" in capture_export_error(tmp_path / "text.onnx")
    assert "needs its config" in capture_export_error(cache_checkpoint)
    assert "does not fit" in capture_export_error(cache_checkpoint, "--detector-config", YOLOX_CONFIG)
    assert not (tmp_path / "out").exists()
