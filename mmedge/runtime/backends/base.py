"""The interface that every back end implements."""

import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from mmedge.core.types import Precision
from mmedge.runtime.backends import BACKEND_PRECISIONS

type Shape = tuple[int, ...]
type Buffer = Any  # a float32 tensor in the back end's own memory


class Graph(NamedTuple):
    files: Sequence[bytes]  # one ONNX file, or ncnn's two files. Inputs and outputs are float32 at every precision.
    outputs: Mapping[str, Shape]  # the outputs that `run` returns to the host
    precision: Precision = "fp32"


def count_available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def allocate_threads(stream_count: int) -> list[int]:
    """Return the thread count of each concurrent engine, for `stream_count` streams.

    A small model gains far more from concurrent engines than from threads within one engine.
    """
    engine_count = min(stream_count, count_available_cores())
    return [count_available_cores() // engine_count] * engine_count


class Engine(ABC):
    """A graph compiled for one back end. It keeps no state between runs, and serves one call at a time."""

    backend_name: ClassVar[str]  # its key in `BACKEND_PRECISIONS`

    @abstractmethod
    def __init__(self, graph: Graph, thread_count: int | None = None) -> None: ...

    @classmethod
    def create_instances(cls, graph: Graph, stream_count: int) -> "list[Engine]":
        """Create up to `stream_count` engines that can run concurrently and can use each other's buffers."""
        return [cls(graph, thread_count) for thread_count in allocate_threads(stream_count)]

    @classmethod
    def get_unavailable_reason(cls) -> str | None:
        """Return why this installed back end cannot run on this machine, or None if it can."""
        return None

    @classmethod
    def get_supported_precisions(cls) -> tuple[Precision, ...]:
        """Return the precisions that this back end supports on this machine."""
        return BACKEND_PRECISIONS[cls.backend_name]

    @classmethod
    @abstractmethod
    def get_fingerprint(cls) -> str:
        """Return the library version and the device, which key the cached measurements and engines."""

    @abstractmethod
    def allocate_buffer(self, shape: Shape) -> Buffer: ...

    @abstractmethod
    def run(
        self, inputs: Mapping[str, np.ndarray], state: Mapping[str, Buffer], next_state: Mapping[str, Buffer]
    ) -> dict[str, np.ndarray]:
        """Read `state`, write `next_state` in place, and return arrays that the caller owns.

        `inputs` may be views of any numeric dtype; the back end copies them to float32 in its preferred layout.
        An input that `next_state` names is copied to that buffer, which keeps it for later steps.
        """
