"""Runs a frozen backbone over each video once, and trains the rest of the model on the cached features."""

import hashlib
import random
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from mmaction.registry import HOOKS
from mmengine.dataset import Compose
from mmengine.dist import get_dist_info
from mmengine.hooks import Hook
from mmengine.runner import Runner
from tqdm import tqdm

from mmedge.datasets.action_videos import ActionVideoDataset
from mmedge.datasets.transforms.clip import PackClip
from mmedge.datasets.transforms.features import UseFeatures
from mmedge.datasets.transforms.loading import LoadClip
from mmedge.datasets.wrappers import unwrap_datasets
from mmedge.engine.runner_state import rebuild_train_dataloader, unwrap_model
from mmedge.models.recognizers.stream import StreamRecognizer
from mmedge.models.streaming.state_context import StateContext
from mmedge.utils.errors import MMEdgeError
from mmedge.utils.file_signature import get_file_signature
from mmedge.utils.files import write_atomically

_MAX_BATCH_FRAMES = 8


class _AugmentedView(NamedTuple):
    """A video with the random augmentation that `seed` determines, and the path of its cached features."""

    data_info: dict[str, Any]
    seed: int
    step_count: int
    path: Path


@HOOKS.register_module()
class FeatureCacheHook(Hook):
    """Cache the features of `views` augmentations per training video, and one per validation video.

    Testing always decodes the videos. `folder` is the cache directory, by default `features` in `work_dir`. Runs may
    share it, because each file name is a hash of everything that determines the file's contents.
    """

    def __init__(self, *, views: int = 1, folder: str | None = None) -> None:
        if views < 1:
            raise MMEdgeError(f"FeatureCacheHook's views must be at least 1, got {views}.")
        self.view_count = views
        self.cache_directory = folder

    def before_train(self, runner: Runner) -> None:
        model = unwrap_model(runner)
        if not isinstance(model, StreamRecognizer) or any(
            parameter.requires_grad for parameter in model.backbone.parameters()
        ):
            raise MMEdgeError(
                "FeatureCacheHook needs model.backbone.frozen=True. To train the backbone, set custom_hooks=[]."
            )
        if not model.backbone.is_causal:
            raise MMEdgeError(
                "FeatureCacheHook does not support model.backbone.shift.direction=two_way, "
                "whose features depend on the clip."
            )
        cache_directory = Path(self.cache_directory or Path(runner.work_dir, "features"))
        for loop in filter(None, (runner.train_loop, runner.val_loop)):
            for dataset in unwrap_datasets(loop.dataloader.dataset):
                if not isinstance(dataset, ActionVideoDataset):
                    raise MMEdgeError(f"FeatureCacheHook needs an ActionVideoDataset, got {type(dataset).__name__}.")
                # Training features are computed in the training precision, which may be the faster bf16.
                with nullcontext() if dataset.test_mode else runner.optim_wrapper.optim_context(model):
                    _use_cached_features(dataset, model, cache_directory, 1 if dataset.test_mode else self.view_count)
        rebuild_train_dataloader(runner)


def _use_cached_features(
    dataset: ActionVideoDataset, model: StreamRecognizer, cache_directory: Path, view_count: int
) -> None:
    """Write the missing feature files, and replace the pipeline of `dataset` with one that reads them."""
    loading_transform, *transforms = dataset.pipeline.transforms
    views = list(_generate_views(dataset, model, transforms, cache_directory, view_count))
    rank, world_size = get_dist_info()
    # Each rank writes its shard first, and then any file that another rank has not written yet.
    ordered_views = views[rank::world_size] + (views if world_size > 1 else [])
    missing_views = [view for view in ordered_views if not view.path.exists()]
    hide_progress = rank > 0 or not missing_views
    for view in tqdm(missing_views, "Caching features", unit=" videos", disable=hide_progress, mininterval=10):
        if not view.path.exists():
            _write_features(view, model, transforms)
        if view is missing_views[0]:
            remaining_steps = sum(other_view.step_count for other_view in views if not other_view.path.exists())
            _check_disk_space(cache_directory, remaining_steps * view.path.stat().st_size // view.step_count)
    paths_by_video: dict[str, list[Path]] = {}
    for view in views:
        paths_by_video.setdefault(view.data_info["video_id"], []).append(view.path)
    dataset.pipeline = Compose([UseFeatures(paths_by_video, model.sampling.fps), loading_transform, PackClip()])


def _hash_feature_settings(model: StreamRecognizer, transforms: list[Any]) -> str:
    """Return a hash of what determines the features, other than the video and the seed."""
    backbone, sampling = model.backbone, model.sampling
    settings = [(type(component).__name__, vars(component)) for component in (*transforms, *backbone.shift_hooks)]
    # A matrix product reveals the autocast dtype, whose query functions differ between torch versions.
    compute_dtype = (backbone.mean[0] @ backbone.mean[0]).dtype
    digest = hashlib.sha256(repr((backbone, settings, sampling.fps, sampling.interval, compute_dtype)).encode())
    for tensor in (*backbone.parameters(), *backbone.buffers()):
        digest.update(tensor.numpy(force=True).tobytes())
    return digest.hexdigest()


def _generate_views(
    dataset: ActionVideoDataset, model: StreamRecognizer, transforms: list[Any], cache_directory: Path, view_count: int
) -> Iterator[_AugmentedView]:
    settings_hash = _hash_feature_settings(model, transforms)
    data_info_by_video = {info["video_id"]: info for info in map(dataset.get_data_info, range(len(dataset)))}
    for video_id, data_info in data_info_by_video.items():
        video_path = data_info["frame_source"].path.resolve()
        video_signature = video_path, *get_file_signature(video_path)
        step_count = round(data_info["duration"] * model.sampling.fps) + 1
        for view_index in range(view_count):
            seed = zlib.crc32(repr((video_id, view_index)).encode())
            cache_key = hashlib.sha256(repr((settings_hash, video_signature, seed)).encode()).hexdigest()
            yield _AugmentedView(data_info, seed, step_count, cache_directory / f"{cache_key}.npy")


def _check_disk_space(directory: Path, required_bytes: int) -> None:
    free_bytes = shutil.disk_usage(directory).free
    if required_bytes > free_bytes:
        raise MMEdgeError(
            f"The features need {required_bytes / 1e9:.1f} GB more in {directory}, which has {free_bytes / 1e9:.1f} GB "
            "free. Change FeatureCacheHook's `folder` or reduce its `views`."
        )


@contextmanager
def _use_random_seed(seed: int) -> Iterator[None]:
    python_state, numpy_state = random.getstate(), np.random.get_state()
    random.seed(seed)
    np.random.seed(seed)
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)


@torch.no_grad()
def _write_features(view: _AugmentedView, model: StreamRecognizer, transforms: list[Any]) -> None:
    """Write a (step_count, h, w, C) float16 array to `view.path`, `_MAX_BATCH_FRAMES` frames at a time."""
    backbone, fps = model.backbone.eval(), model.sampling.fps
    state = None
    with write_atomically(view.path) as temporary_path, temporary_path.open("wb") as file:
        for start in range(0, view.step_count, _MAX_BATCH_FRAMES):
            frame_count = min(_MAX_BATCH_FRAMES, view.step_count - start)
            results = LoadClip(clip_len=frame_count, fps=fps, key_index=0)(dict(view.data_info, time=start / fps))
            with _use_random_seed(view.seed):  # every batch of a view gets the same augmentation
                frames = Compose(transforms)(results)["inputs"].transpose(0, 1)
            context = StateContext(state, frame_count, model.sampling.interval)
            features = backbone(frames.to(backbone.mean.device), context).permute(0, 2, 3, 1).half().numpy(force=True)
            if start == 0:
                shape = view.step_count, *features.shape[1:]
                header = dict(descr=features.dtype.str, fortran_order=False, shape=shape)
                np.lib.format.write_array_header_1_0(file, header)
            file.write(features.tobytes())
            state = context.next_state
