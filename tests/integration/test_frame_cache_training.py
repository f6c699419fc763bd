"""Training frame-cache models, and testing them as streams."""

import copy
import pickle
import shutil
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import torch
from bundles import export_model
from commands import REPO, parse_logged_score, run_and_read_results, run_cli, run_distributed
from mmdeploy.apis import build_task_processor, inference_model
from model_builders import SMALL_CACHE_CONFIG, build_runner_with_data, load_frame_cache_config, to_clip_batch
from seeded import build_seeded_model
from training_datasets import write_box_dataset, write_class_directories

from mmedge.compat.checkpoints import load_from_local
from mmedge.deploy.clip_format import ClipFormat
from mmedge.deploy.configs import read_config
from mmedge.runtime import Model
from mmedge.utils.errors import MMEdgeError
from mmedge.video.reader import VideoFile

SMALL_BATCH_SETTINGS = {"train_dataloader.batch_size": 2, "train_dataloader.dataset.pipeline.1.size": (64, 64)}
ABLATION_OPTIONS = [
    "model.backbone.shift.direction=two_way",
    "model.backbone.shift.place=after_attention",
    "model.backbone.shift.ratio=0.25",
    "model.sampling.key_frame=middle model.backbone.shift.direction=two_way",
    "model.sampling.key_frame=first model.backbone.shift.direction=two_way",
    "model.head.loss=ce",
    "model.head.loss=mse",
    "optim_wrapper.optimizer._delete_=True optim_wrapper.optimizer.type=Adam optim_wrapper.optimizer.lr=1e-4",
    "model.sampling.interval=4",
    "model.backbone.shift=None",
    "model.backbone.shift.blocks=[2,3]",
    "model.head.bands=5",
    "model.sampling.streamed=False",
    "model.sampling.lead_in=0",
]


class SeededExport(NamedTuple):
    frames: np.ndarray
    bundle: Path
    checkpoint: Path


@pytest.fixture(scope="module")
def seeded_export(tmp_path_factory):
    directory = tmp_path_factory.mktemp("seeded")
    config = load_frame_cache_config("resnet10_synth")
    config.test_dataloader.dataset.metainfo = dict(classes=list("abc"))
    frames = ClipFormat.from_config(config).generate_frames(200)
    model = build_seeded_model(config, to_clip_batch(frames[:8]))
    model.head.classifier.weight.data.normal_(std=1)
    return SeededExport(frames, export_model(config, model, directory / "bundle"), directory / "bundle.pth")


def collect_predictions(runner):
    """Run the test loop, and return every sample with its prediction."""
    samples = []
    process_samples = runner.test_evaluator.process

    def record_samples(data_samples, data_batch):
        samples.extend(copy.deepcopy(data_samples))
        process_samples(data_samples, data_batch)

    runner.test_evaluator.process = record_samples
    runner.test()
    return samples


def run_training_step(runner):
    """Return the loss of one training step."""
    batch = next(iter(runner.train_dataloader))
    return runner.model.train().train_step(batch, runner.build_optim_wrapper(runner.optim_wrapper))["loss"]


def test_trained_model_depends_on_shift_and_scores_equally_when_distributed(project, cache_checkpoint, tmp_path):
    def compute_frame_map(*options):
        config = load_frame_cache_config("resnet10_synth", *options)
        runner = build_runner_with_data(config, project / "data/synth", tmp_path, load_from=str(cache_checkpoint))
        return runner.test()["action/frame_mAP"]

    frame_map = compute_frame_map()
    assert frame_map > 85
    assert compute_frame_map("model.backbone.shift=None") < frame_map - 20
    arguments = SMALL_CACHE_CONFIG, cache_checkpoint, "--launcher", "pytorch", "--work-dir", tmp_path
    output = run_distributed(REPO / "tools/test.py", *arguments, cwd=project)
    assert parse_logged_score(output) == pytest.approx(frame_map, abs=0.01)


@pytest.mark.parametrize("fps", [10, 25, 30, 60])
def test_streamed_evaluation_matches_runtime(seeded_export, fps, tmp_path):
    labelled_frames = [0, 1, 2, 3, 9, 10, 11, 12, 27, 28, 44]
    if fps == 30:
        labelled_frames += [170, 171]  # after a gap that restarts the stream
    root = write_box_dataset(tmp_path, labelled_frames, fps=fps, images=seeded_export.frames[: labelled_frames[-1] + 1])
    config = load_frame_cache_config("resnet10_synth")
    runner = build_runner_with_data(config, root, tmp_path / "work", load_from=str(seeded_export.checkpoint))
    samples = collect_predictions(runner)
    boxes = np.concatenate([sample.pred_instances.bboxes for sample in samples])
    stream = Model.load(seeded_export.bundle, "onnxruntime", detector=lambda image: boxes).stream()
    with VideoFile(root / "videos/a.mp4") as video:
        runtime_scores = [stream.push(frame.to_rgb(), frame.time).scores for frame in video]
    for box_index, (frame_index, sample) in enumerate(zip(labelled_frames, samples, strict=True)):
        np.testing.assert_allclose(sample.pred_instances.scores[0], runtime_scores[frame_index][box_index], atol=1e-4)


def test_fine_tuning_to_other_classes_reinitializes_only_classifier(cache_checkpoint, tmp_path):
    settings = {"train_cfg.max_iters": 1, "optim_wrapper.optimizer.lr": 1e-7, "load_from": str(cache_checkpoint)}
    root = write_box_dataset(tmp_path, range(9))
    model = build_runner_with_data(
        load_frame_cache_config("resnet10_synth"), root, tmp_path / "work", **settings
    ).train()
    initial_weights = load_from_local(cache_checkpoint)["state_dict"]
    changed_names = {
        name for name, weight in model.named_parameters() if (weight - initial_weights[name]).abs().max() > 1e-4
    }
    assert changed_names == {"head.classifier.weight", "head.classifier.bias"}


def test_mmdeploy_inference_matches_pytorch(seeded_export, clip):
    model_config = load_frame_cache_config("resnet10_synth")
    model_config.test_dataloader.dataset.metainfo = dict(classes=list("abc"))
    deploy_config = read_config(REPO / "configs/deploy/onnxruntime.py")
    task = build_task_processor(model_config, deploy_config, "cpu")
    graph = task.build_pytorch_model(str(seeded_export.checkpoint))
    with torch.no_grad():
        (expected,) = graph.test_step(task.create_input(str(clip))[0])
    (actual,) = inference_model(model_config, deploy_config, [str(seeded_export.bundle)], str(clip), "cpu")
    np.testing.assert_allclose(actual.pred_instances.scores, expected.pred_instances.scores, atol=1e-4)


@pytest.mark.parametrize("options", ABLATION_OPTIONS)
def test_ablation_trains_and_tests(options, project, tmp_path):
    config = load_frame_cache_config("resnet10_synth", *options.split(), "test_dataloader.dataset.indices=4")
    if "after_attention" in options:
        config.model.backbone.update(name="mobilevit_xxs", options=None)
    runner = build_runner_with_data(config, project / "data/synth", tmp_path, **SMALL_BATCH_SETTINGS)
    assert 0 < run_training_step(runner) < 100
    assert 0 <= runner.test()["action/frame_mAP"] <= 100


def test_batch_without_people_has_zero_loss_and_finite_weights(project, tmp_path):
    settings = {"train_dataloader.dataset.indices": [59, 58], "train_dataloader.batch_size": 2}
    config = load_frame_cache_config("resnet10_synth", "model.sampling.interval=1")
    runner = build_runner_with_data(config, project / "data/synth", tmp_path, **settings)
    assert run_training_step(runner) == 0
    assert all(parameter.isfinite().all() for parameter in runner.model.parameters())


def test_ava_proposal_file_is_optional(project, tmp_path):
    root = shutil.copytree(project / "data/ava", tmp_path / "ava")
    proposals = {}
    for split in ("train", "val"):
        for row in (root / f"annotations/ava_{split}_v2.2.csv").read_text().splitlines():
            video_id, second, *box = row.split(",")[:6]
            boxes = proposals.setdefault(f"{video_id},{second}", [[0, 0, 0.1, 0.1, 0.95], [0, 0, 0.2, 0.2, 0.5]])
            boxes.append([*(float(coordinate) + 0.001 for coordinate in box), 0.99])
    (root / "proposals.pkl").write_bytes(pickle.dumps({key: np.array(boxes) for key, boxes in proposals.items()}))

    def build_ava_runner(proposal_file):
        settings = {f"{split}_dataloader.dataset.proposal_file": proposal_file for split in ("train", "test")}
        settings |= {"test_dataloader.dataset.pipeline.0.size": (32, 32), "test_dataloader.dataset.indices": 2}
        config = load_frame_cache_config("mobilenetv2_ava", "model.head.num_classes=12")
        for dataset in (config.train_dataloader.dataset, config.test_dataloader.dataset):
            dataset.metainfo = None  # use the synthetic label map, whose highest id is 12
        config.val_dataloader = config.test_dataloader
        return build_runner_with_data(config, root, tmp_path / "work", **SMALL_BATCH_SETTINGS, **settings)

    plain_runner = build_ava_runner(None)
    proposal_runner = build_ava_runner("proposals.pkl")
    person_count = len(plain_runner.train_dataloader.dataset.get_data_info(0)["gt_bboxes"])
    assert len(proposal_runner.train_dataloader.dataset.get_data_info(0)["gt_bboxes"]) == 2 * person_count
    assert all(0 < run_training_step(runner) < 100 for runner in (plain_runner, proposal_runner))
    for expected, actual in zip(collect_predictions(plain_runner), collect_predictions(proposal_runner), strict=True):
        np.testing.assert_allclose(actual.pred_instances.bboxes[1:], expected.pred_instances.bboxes, atol=0.5)
    (root / "other.pkl").write_bytes(pickle.dumps({"film,0902": np.zeros((1, 5))}))
    with pytest.raises(MMEdgeError, match="no boxes for this split"):
        build_ava_runner("other.pkl").test()


def test_whole_frame_head_trains_tests_and_runs_on_class_directories(tmp_path):
    root = write_class_directories(tmp_path / "data")
    options = "model.head.num_classes=2", "model.backbone.name=mobilenetv2_035", "train_cfg.max_epochs=1"
    config = load_frame_cache_config("mobilenetv2_ucf101", *options)
    settings = {"test_dataloader.dataset.pipeline.0.size": (64, 64), "val_dataloader.dataset.indices": 1}
    runner = build_runner_with_data(config, root, tmp_path, **settings, **SMALL_BATCH_SETTINGS)
    runner.train()
    samples = collect_predictions(runner)
    assert runner.test_dataloader.dataset.metainfo["classes"] == ["clap", "Wave"]
    scores = torch.cat([sample.frame_scores for sample in samples if sample.video_id == "Wave/a b.mp4"])
    assert len(scores) == 70
    assert [int(sample.gt_label) for sample in samples] == [1, 1, 1, 1, 0]

    config.dump(tmp_path / "config.py")
    run_cli("export", tmp_path / "config.py", tmp_path / "epoch_1.pth", "--out", tmp_path / "bundle")
    flags = "--model", tmp_path / "bundle", "--threshold", 0, "--video", tmp_path / "a.mp4"
    lines = run_and_read_results(tmp_path, root / "videos/Wave/a b.mp4", *flags)
    assert set(lines[0]) == {"source", "frame", "time", "actions"}
    expected = [scores[line["frame"], 1] for line in lines]
    np.testing.assert_allclose([line["actions"]["Wave"] for line in lines], expected, atol=2e-4)
