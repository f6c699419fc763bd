"""Mixed precision on a CPU, which MMEngine's AmpOptimWrapper does not support."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from mmaction.registry import OPTIM_WRAPPERS
from mmengine.optim import OptimWrapper
from torch import nn


@OPTIM_WRAPPERS.register_module()
class CpuBf16OptimWrapper(OptimWrapper):
    """Run the forward pass in bf16 on a CPU with AVX-512 BF16 instructions, and in fp32 on any other CPU."""

    @contextmanager
    def optim_context(self, model: nn.Module) -> Iterator[None]:
        has_native_bf16 = torch.cpu._is_avx512_bf16_supported()
        with super().optim_context(model), torch.autocast("cpu", torch.bfloat16, enabled=has_native_bf16):
            yield
