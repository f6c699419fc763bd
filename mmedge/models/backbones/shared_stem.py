"""Runs a 3D backbone's stem on a batch of overlapping clips, computing the features of shared frames once.

The stem takes about half of YOWOv2-Nano's time in PyTorch. Testing on per-frame labels produces batches in which each
clip starts one frame after the previous clip.
"""

from functools import cache, reduce
from itertools import pairwise

import torch
from mmcv.cnn import ConvModule
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

type ClipFrameIndex = tuple[int, int]  # the index of a clip in the batch, and of a frame in that clip


def find_first_occurrences(clips: Tensor) -> list[list[ClipFrameIndex]]:
    """Return the index of the first occurrence of each frame of the (B, 3, T, H, W) `clips`.

    A repeated frame is detected only if its clip is the previous clip advanced by one frame.
    """
    occurrences = [[(clip, frame) for frame in range(clips.shape[2])] for clip in range(len(clips))]
    for clip_index, (previous_clip, clip) in enumerate(pairwise(clips), start=1):
        if torch.equal(previous_clip[:, 1:], clip[:, :-1]):
            occurrences[clip_index][:-1] = occurrences[clip_index - 1][1:]
    return occurrences


def run_shared_stem(stem: ConvModule, clips: Tensor, occurrences: list[list[ClipFrameIndex]]) -> Tensor:
    """Apply `stem`, which has a ReLU and is in evaluation mode, and a 3x3x3 max-pool of stride 2 to `clips`.

    `occurrences` is the result of `find_first_occurrences(clips)`.
    """
    conv = fuse_conv_bn_eval(stem.conv, stem.norm)
    zero_frame = torch.zeros_like(clips[0, :, 0])
    weight = conv.weight.transpose(1, 2).flatten(1, 2).contiguous(memory_format=torch.channels_last)
    kernel_length = conv.kernel_size[0]
    padding = [None] * (kernel_length // 2)

    @cache
    def compute_pooled_features(window: tuple[ClipFrameIndex | None, ...]) -> Tensor:
        frames = torch.cat([zero_frame if index is None else clips[index[0], :, index[1]] for index in window])
        features = functional.conv2d(frames[None], weight, conv.bias, conv.stride[1:], conv.padding[1:])
        return functional.max_pool2d(features, 3, stride=2, padding=1).relu()[0].permute(1, 2, 0)

    outputs = []
    for frame_indices in occurrences:
        padded = padding + frame_indices + padding
        windows = [tuple(padded[start : start + kernel_length]) for start in range(len(frame_indices))]
        feature_maps = [compute_pooled_features(window) for window in windows]
        for centre in range(0, len(feature_maps), 2):
            outputs.append(reduce(torch.maximum, feature_maps[max(centre - 1, 0) : centre + 2]))
    return torch.stack(outputs).unflatten(0, (len(clips), -1)).permute(0, 4, 1, 2, 3)
