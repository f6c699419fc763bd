"""The `runner_type` of mmedge's configs, which MMAction2's scripts build."""

import copy
from pathlib import Path
from typing import Any

import torch
from mmaction.registry import RUNNERS
from mmengine import Config
from mmengine.dist import master_only
from mmengine.model import MMDistributedDataParallel
from mmengine.optim import OptimWrapper
from mmengine.runner import Runner
from torch import nn

from mmedge.compat.log_filter import suppress_non_error_logs
from mmedge.datasets.wrappers import unwrap_datasets
from mmedge.engine.cached_config import CachedTextConfig
from mmedge.engine.config_dump import save_config
from mmedge.engine.hooks.class_names import ClassNamesHook
from mmedge.engine.hooks.output_check import OutputCheckHook
from mmedge.engine.hooks.resume import FastResumeHook, find_latest_checkpoint, select_resume_checkpoint
from mmedge.engine.hooks.sampling import SamplingHook
from mmedge.engine.hooks.schedule import ResumeScheduleHook
from mmedge.engine.hooks.stream_state import StreamHook
from mmedge.engine.runner_state import unwrap_model
from mmedge.utils.files import write_atomically

_REQUIRED_HOOKS = ClassNamesHook, SamplingHook, StreamHook, FastResumeHook, ResumeScheduleHook, OutputCheckHook


@RUNNERS.register_module()
class EdgeRunner(Runner):
    """Add atomic checkpoints, distributed runs without a GPU, and faster CPU training to MMEngine's `Runner`.

    It also registers each of `_REQUIRED_HOOKS` that the config's `default_hooks` lacks.
    """

    _resume: bool
    _load_from: str | None
    _train_dataloader: Any
    _val_dataloader: Any
    _test_dataloader: Any

    def __init__(self, *args: Any, cfg: Config | dict[str, Any] | None = None, **kwargs: Any) -> None:
        super().__init__(*args, cfg=CachedTextConfig.from_config(cfg) if isinstance(cfg, Config) else cfg, **kwargs)
        for hook_class in _REQUIRED_HOOKS:
            if not any(isinstance(hook, hook_class) for hook in self.hooks):
                self.register_hook(hook_class())
        # SamplingHook would do this at the start of a run. Here, the loaders are complete as soon as they are built.
        self._train_dataloader = self._prepend_loading_transform(self._train_dataloader, training=True)
        self._val_dataloader = self._prepend_loading_transform(self._val_dataloader, training=False)
        self._test_dataloader = self._prepend_loading_transform(self._test_dataloader, training=False)

    def _prepend_loading_transform(self, loader: Any, training: bool) -> Any:
        transform_config = unwrap_model(self).get_loading_transform_config(training)
        if transform_config is None or not isinstance(loader, dict):
            return loader
        loader = copy.deepcopy(loader)  # checkpoints store the config, which must not include the transform
        for dataset in unwrap_datasets(loader["dataset"]):
            dataset["pipeline"] = [transform_config, *dataset["pipeline"]]
        return loader

    def _is_distributed_on_cpu(self) -> bool:
        return self.launcher == "pytorch" and not torch.cuda.is_available()

    def setup_env(self, env_cfg: dict[str, Any]) -> None:
        if self._is_distributed_on_cpu() and not torch.distributed.is_initialized():  # MMEngine would select a GPU
            torch.distributed.init_process_group("gloo")
        super().setup_env(env_cfg)

    def wrap_model(self, model_wrapper_cfg: dict[str, Any] | None, model: nn.Module) -> nn.Module:
        if not torch.cuda.is_available():
            _convert_weights_to_channels_last(model)
        if self._is_distributed_on_cpu() and model_wrapper_cfg is None:
            return MMDistributedDataParallel(
                model, broadcast_buffers=False, find_unused_parameters=self.cfg.get("find_unused_parameters", False)
            )
        return super().wrap_model(model_wrapper_cfg, model)

    def build_optim_wrapper(self, optim_wrapper: Any) -> Any:
        # cpu_bf16 is a separate field because the stock script's --amp rejects a custom optim_wrapper.type.
        if self.cfg.get("cpu_bf16") and isinstance(optim_wrapper, dict):
            optim_wrapper = {"type": "CpuBf16OptimWrapper", **optim_wrapper}
        with suppress_non_error_logs():  # one log line per parameter would hide the dataset warnings
            return super().build_optim_wrapper(optim_wrapper)

    def scale_lr(self, optim_wrapper: OptimWrapper, auto_scale_lr: dict[str, Any] | None = None) -> None:
        """Scale the rates. `base_batch_size` defaults to the batch size in the config file, before overrides."""
        if not auto_scale_lr or not auto_scale_lr.get("enable"):
            return
        if "base_batch_size" not in auto_scale_lr:
            config = Config.fromfile(self.cfg.filename) if self.cfg.filename else self.cfg
            auto_scale_lr = dict(auto_scale_lr, base_batch_size=config.train_dataloader.batch_size)
        super().scale_lr(optim_wrapper, auto_scale_lr)
        if base_group := getattr(optim_wrapper, "base_param_settings", None):  # logged as base_lr, and left unscaled
            batch_size = self.world_size * self.train_dataloader.batch_sampler.batch_size
            base_group["lr"] *= batch_size / auto_scale_lr["base_batch_size"]

    @master_only
    def dump_config(self) -> None:
        save_config(self)

    def train(self) -> nn.Module:
        if self._resume and self._load_from is None:
            self._load_from = find_latest_checkpoint(Path(self.work_dir))
            self._resume = self._load_from is not None
            if not self._resume and self.cfg.filename:  # --resume has cleared the config's load_from
                self._load_from = Config.fromfile(self.cfg.filename).get("load_from")
        elif self._resume and self._load_from is not None:
            self._load_from = select_resume_checkpoint(self._load_from, Path(self.work_dir))
        return super().train()

    @master_only
    def save_checkpoint(self, out_dir: str, filename: str, *args: Any, **kwargs: Any) -> None:
        if "://" in out_dir:  # writes to an object store are already atomic
            super().save_checkpoint(out_dir, filename, *args, **kwargs)
            return
        with write_atomically(Path(out_dir, filename)) as temporary_path:
            super().save_checkpoint(str(temporary_path.parent), temporary_path.name, *args, **kwargs)


def _convert_weights_to_channels_last(model: nn.Module) -> None:
    """Roughly halve the time of a CPU training step. A convolution uses the memory format of its weight."""
    for module in model.modules():
        if isinstance(module, nn.Conv2d | nn.Conv3d):
            memory_format = torch.channels_last if isinstance(module, nn.Conv2d) else torch.channels_last_3d
            module.weight.data = module.weight.data.to(memory_format=memory_format)
