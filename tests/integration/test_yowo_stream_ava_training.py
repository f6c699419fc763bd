"""Trains YOWO-Stream, with the temporal shift enabled, on data in AVA's layout."""

from model_builders import build_runner_with_data, load_yowo_stream_config


def test_yowo_stream_trains_and_tests_on_sparse_ava_labels(project, tmp_path):
    config = load_yowo_stream_config("medium_ava", "model.head.num_classes=12")  # the generated label map's highest ID
    for dataset in (config.ava, config.train_dataloader.dataset, config.test_dataloader.dataset):
        dataset.metainfo = None
    config.train_dataloader.dataset.pipeline[0].size = config.test_dataloader.dataset.pipeline[0].size = [96, 64]
    config.val_dataloader = config.test_dataloader
    settings = {
        "train_dataloader.batch_size": 2,
        "train_dataloader.dataset.indices": 4,
        "train_cfg.max_epochs": 1,
        "test_dataloader.dataset.indices": 2,
    }
    runner = build_runner_with_data(config, project / "data/ava", tmp_path, **settings)
    model = runner.train()
    assert 0 < runner.message_hub.get_scalar("train/loss").current() < 1000
    assert all(parameter.isfinite().all() for parameter in model.parameters())
    assert 0 <= runner.test()["action/frame_mAP"] <= 100
