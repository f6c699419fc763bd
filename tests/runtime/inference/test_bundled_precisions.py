"""The accuracy of the bundled model in lower precisions, and which precision `auto` selects."""

import json
import logging
import shutil

import numpy as np
import pytest
from commands import capture_cli_error
from pictures import DEMO_CLIP, read_demo_frames

from mmedge.core.boxes import compute_iou
from mmedge.runtime import Model
from mmedge.runtime.backends import get_unavailable_reason
from mmedge.runtime.inference import autotune
from mmedge.utils.resources import BUNDLED_MODEL


@pytest.fixture
def bundle_copy(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return shutil.copytree(BUNDLED_MODEL, tmp_path / "bundle")


def update_manifest(bundle, **fields):
    (bundle / "manifest.json").write_text(json.dumps(json.loads((bundle / "manifest.json").read_text()) | fields))


def get_selected_config(bundle, **options):
    model = Model.load(bundle, **options)
    return model.backend, model.precision


@pytest.mark.parametrize(
    ("backend", "precision"), [("openvino", "bf16"), ("openvino", "int8"), ("onnxruntime", "int8")]
)
def test_lower_precision_matches_fp32_on_video_outside_calibration_set(backend, precision):
    if reason := get_unavailable_reason(backend, precision):
        pytest.skip(reason)
    fp32_stream, stream = (Model.load(BUNDLED_MODEL, backend, name).stream() for name in ("fp32", precision))
    best_ious, score_errors = [], []
    for image in read_demo_frames((256, 192), 30):
        expected, actual = fp32_stream.push(image), stream.push(image)
        for box, scores in zip(expected.boxes[expected.confidences > 0.5], expected.scores, strict=False):
            ious = compute_iou(box, actual.boxes)
            best_ious.append(ious.max())
            score_errors.append(np.abs(actual.scores[ious.argmax()] - scores).max())
    assert len(best_ious) > 30 and np.mean(best_ious) > 0.93 and np.mean(score_errors) < 0.04


def test_auto_selects_and_caches_fastest_verified_accurate_config(bundle_copy, monkeypatch, caplog):
    seconds = {("onnxruntime", "int8"): 1, ("openvino", "int8"): 2.9, ("onnxruntime", "fp32"): 3}
    monkeypatch.setattr(autotune, "_measure_step_seconds", lambda executor: seconds.get(executor.backend_config, 9))
    assert get_selected_config(bundle_copy, backend="openvino") == ("openvino", "int8")

    arrays = dict(np.load(bundle_copy / "recording.npz"))
    np.savez(bundle_copy / "recording.npz", **arrays | {"int8.cls": -arrays["int8.cls"]})
    with caplog.at_level(logging.WARNING, "mmedge"):
        assert get_selected_config(bundle_copy) == ("onnxruntime", "fp32")
    assert "int8 differs from its run at export" in caplog.text

    update_manifest(bundle_copy, precisions=dict(int8=dict(cost=1.5)))
    assert get_selected_config(bundle_copy, backend="openvino") == ("openvino", "fp32")
    shutil.copy(BUNDLED_MODEL / "manifest.json", bundle_copy)
    (bundle_copy / "recording.npz").unlink()  # without the reference run, only the cached selection can succeed
    assert get_selected_config(bundle_copy) == ("onnxruntime", "fp32")


def test_run_reports_damaged_graph_before_selecting_config(bundle_copy):
    (bundle_copy / "model.int8.onnx").write_bytes(b"truncated")
    assert "model.int8.onnx is missing, damaged" in capture_cli_error("run", DEMO_CLIP, "--model", bundle_copy)


def test_verify_rejects_precision_unsupported_by_backend(bundle_copy):
    error = capture_cli_error("verify", bundle_copy, "--backend", "onnxruntime", "--precision", "bf16")
    assert "only in fp32, fp16, int8" in error
