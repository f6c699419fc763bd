"""Data loaders as a runner builds them."""

import pytest
from commands import REPO
from mmengine import DefaultScope
from mmengine.runner import Runner
from worker_transforms import RecordPatches

from mmedge.utils.errors import MMEdgeError

LOAD_CLIP = dict(type="LoadClip", clip_len=2, fps=30, every_frame=True)
MOSAIC_TRANSFORMS = [dict(type="MosaicClip", size=(64, 32), chance=1), dict(type="PackClip")]


def build_dataloader(pipeline, **options):
    dataset = dict(
        type="ActionBoxDataset",
        data_root=str(REPO / "tests/formats/v1/dataset"),
        split="train",
        frame_pool=dict(gigabytes=0.1),
        pipeline=pipeline,
    )
    with DefaultScope.overwrite_default_scope("mmaction"):
        return Runner.build_dataloader(dict(dataset=dataset, sampler=dict(type="VideoSampler"), **options), seed=0)


@pytest.mark.parametrize("start_method", ["forkserver", pytest.param("spawn", marks=pytest.mark.slow)])
def test_worker_in_new_interpreter_has_plugin_patches(start_method):
    pipeline = [LOAD_CLIP, *MOSAIC_TRANSFORMS, RecordPatches()]
    batch = next(iter(build_dataloader(pipeline, num_workers=1, multiprocessing_context=start_method)))
    assert batch["inputs"][0].shape == (3, 2, 32, 64)
    assert batch["is_plugin_imported"] == [True] and batch["has_mmcv_ops"] == [True]


def test_frame_pool_rejects_pipeline_without_load_clip():
    with pytest.raises(MMEdgeError, match="starts with LoadClip, got MosaicClip"):
        next(iter(build_dataloader(MOSAIC_TRANSFORMS)))
