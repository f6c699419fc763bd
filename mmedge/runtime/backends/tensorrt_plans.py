"""Building and caching engines with TensorRT 10 or 11, or TensorRT-RTX."""

import logging
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from mmedge.runtime.backends.base import Graph
from mmedge.runtime.backends.cuda import get_gpu_name
from mmedge.utils.cache import get_cache_path, write_cache_file
from mmedge.utils.errors import MMEdgeError

LIBRARY_NAME = next((name for name in ("tensorrt", "tensorrt_rtx") if find_spec(name)), None)
_WORKSPACE_BYTES = 2**30
_log = logging.getLogger("mmedge")


@cache
def load_library() -> tuple[Any, Any]:
    """Return the TensorRT module and its logger. The import is lazy, because it is large and useless without a GPU."""
    trt = import_module(str(LIBRARY_NAME))
    return trt, trt.Logger(trt.Logger.ERROR)


def get_fingerprint() -> str:
    trt, _ = load_library()
    return f"{trt.__name__} {trt.__version__} {get_gpu_name()}"


def build_plan(graph: bytes) -> bytes:
    """Return a serialized engine for the ONNX `graph`. Each layer computes in the type that the graph declares."""
    trt, logger = load_library()
    builder = trt.Builder(logger)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(graph):
        raise MMEdgeError(f"TensorRT {trt.__version__} cannot read the graph: {parser.get_error(0)}")
    config = builder.create_builder_config()
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, _WORKSPACE_BYTES)
    config.clear_flag(trt.BuilderFlag.TF32)  # on by default, and has only 10 mantissa bits
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise MMEdgeError(f"TensorRT {trt.__version__} could not build an engine; see its log message above.")
    return bytes(plan)


def load_engine(runtime: Any, graph: Graph, batch_size: int) -> Any:
    """Return a cached or newly built engine for `batch_size` streams, or for one if `graph` cannot be batched."""
    onnx_graph = graph.files[0]
    cache_path = get_cache_path("engines", get_fingerprint(), str(batch_size), onnx_graph)
    if cache_path.is_file() and (engine := runtime.deserialize_cuda_engine(cache_path.read_bytes())) is not None:
        return engine
    _log.info("Building a TensorRT engine. This happens once for each model and GPU, and can take minutes.")
    if batch_size > 1:
        from mmedge.runtime.backends.batching import build_batched_graph  # slow to import

        onnx_graph = build_batched_graph(onnx_graph, batch_size) or onnx_graph
    plan = build_plan(onnx_graph)
    write_cache_file(cache_path, plan)
    if (engine := runtime.deserialize_cuda_engine(plan)) is None:
        raise MMEdgeError(f"{get_fingerprint()} cannot run the engine that it built.")
    return engine
