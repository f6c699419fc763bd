"""Tests the TensorRT engine without a GPU.

The builder is real. Every CUDA call goes through the real bindings, which check its arguments, and is then emulated in
host memory. Every engine call is checked against the signature of the real bindings, and ONNX Runtime computes the
outputs at the addresses that were bound.
"""

import ctypes
import gc
import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pytest
from commands import CPU_BACKENDS, REPO, capture_cli_error, run_cli
from pictures import read_demo_frames

trt = pytest.importorskip("tensorrt_rtx", reason="tensorrt-rtx has no build for this platform")
from mmedge.runtime import MMEdgeError, Model  # noqa: E402
from mmedge.runtime.backends import cuda, tensorrt_plans  # noqa: E402

pytestmark = pytest.mark.skipif(cuda.get_gpu_name() is not None, reason="emulates a GPU, and this machine has one")
ARGUMENT_TYPES = {"str": str, "int": int, "SupportsInt": int, "Buffer": bytes, "buffer": bytes}


def create_checked_mock(real_class, **methods):
    """Return a mock of `real_class` with only `methods`, which reject arguments that the real signatures would."""

    def wrap_method(name, method):
        parameters = re.search(rf"{name}\(self: [\w.]+(.*)\) ->", getattr(real_class, name).__doc__)[1]
        required_types = [
            re.search(r": (?:\w+\.)*(\w+)", text)[1] for text in parameters.split(", ")[1:] if "=" not in text
        ]

        def check_and_call(*arguments):
            assert [type(argument) for argument in arguments] == [
                ARGUMENT_TYPES[type_name] for type_name in required_types
            ]
            return method(*arguments)

        return check_and_call

    return SimpleNamespace(**{name: wrap_method(name, method) for name, method in methods.items()})


class FakeGpu:
    def __init__(self, monkeypatch):
        self.memory, self.pinned, self.queue, self.graphs, self.plans = {}, {}, [], {}, {}
        self.capture, self.can_capture = None, True
        self.transferred_bytes = self.enqueue_count = self.launch_count = 0
        real_runtime = cuda.runtime
        fake_functions = dict(
            cudaGetDevice=lambda: 0,
            cudaGetDeviceProperties=lambda device: real_runtime.cudaDeviceProp(),
            cudaGetLastError=lambda: None,
            cudaMalloc=lambda size: self.allocate_block(self.memory, size),
            cudaMallocHost=lambda size: self.allocate_block(self.pinned, size),
            cudaFree=self.memory.pop,
            cudaFreeHost=self.pinned.pop,
            cudaMemset=lambda address, value, size: self.memory[address][:size].fill(value),
            cudaStreamCreate=lambda: real_runtime.cudaStream_t(7),
            cudaStreamDestroy=lambda stream: None,
            cudaMemcpyAsync=self.copy_memory,
            cudaStreamSynchronize=self.synchronize_stream,
            cudaStreamBeginCapture=lambda stream, mode: setattr(self, "capture", []),
            cudaStreamEndCapture=self.end_capture,
            cudaGraphInstantiate=lambda graph, flags: real_runtime.cudaGraphExec_t(int(graph)),
            cudaGraphLaunch=self.launch_graph,
            cudaGraphDestroy=lambda graph: self.graphs.pop(int(graph)),
            cudaGraphExecDestroy=lambda graph: None,
        )
        functions = {
            name: self.chain_calls(getattr(real_runtime, name), fake_function)
            for name, fake_function in fake_functions.items()
        }
        enums = {
            name: getattr(real_runtime, name) for name in ("cudaError_t", "cudaMemcpyKind", "cudaStreamCaptureMode")
        }
        monkeypatch.setattr(cuda, "runtime", SimpleNamespace(**functions, **enums))
        self.graph_type, build_plan = real_runtime.cudaGraph_t, tensorrt_plans.build_plan

        def build_and_record_plan(graph):
            self.plans[plan := build_plan(graph)] = graph
            return plan

        monkeypatch.setattr(tensorrt_plans, "build_plan", build_and_record_plan)
        runtime = create_checked_mock(
            trt.Runtime, deserialize_cuda_engine=lambda plan: self.create_engine(self.plans[plan])
        )
        monkeypatch.setattr(trt, "Runtime", lambda logger: runtime)

    @staticmethod
    def chain_calls(real_function, fake_function):
        """Return a function that validates its arguments with `real_function`, then returns the fake result."""

        def call_real_then_fake(*arguments):
            status, *values = real_function(*arguments)
            return (type(status).cudaSuccess, *[fake_function(*arguments)][: len(values)])

        return call_real_then_fake

    def create_engine(self, graph):
        session, addresses = onnxruntime.InferenceSession(graph), {}
        inputs = {port.name: port.shape for port in session.get_inputs()}
        outputs = {port.name: port.shape for port in session.get_outputs()}
        shapes = inputs | outputs

        def execute_graph():
            views = {name: self.memory[addresses[name]].view(np.float32).reshape(shapes[name]) for name in shapes}
            for name, array in zip(outputs, session.run(None, {name: views[name] for name in inputs}), strict=True):
                views[name][...] = array

        def enqueue_inference(stream):
            assert stream == 7 and len(set(addresses.values())) == len(shapes)
            self.enqueue_count += 1
            self.submit_work(execute_graph)
            return self.can_capture or self.capture is None

        context = create_checked_mock(
            trt.IExecutionContext, set_tensor_address=addresses.__setitem__, execute_async_v3=enqueue_inference
        )
        engine = create_checked_mock(
            trt.ICudaEngine,
            create_execution_context=lambda: context,
            get_tensor_name=list(shapes).__getitem__,
            get_tensor_shape=lambda name: trt.Dims(shapes[name]),
        )
        engine.num_io_tensors = trt.ICudaEngine.num_io_tensors and len(shapes)
        return engine

    @staticmethod
    def allocate_block(blocks, size):
        block = np.full(size, 255, np.uint8)  # NaN until it is written
        blocks[block.ctypes.data] = block
        return block.ctypes.data

    def submit_work(self, work):
        (self.queue if self.capture is None else self.capture).append(work)

    def copy_memory(self, target, source, size, kind, stream):
        def contains_address(blocks, address):
            return any(start <= address <= start + len(block) - size for start, block in list(blocks.items()))

        on_host = [contains_address(self.pinned, address) for address in (source, target)]
        assert stream == 7 and all(contains_address(self.pinned | self.memory, address) for address in (source, target))

        def copy_bytes():
            self.transferred_bytes += size * any(on_host)
            ctypes.memmove(target, source, size)

        self.submit_work(copy_bytes)

    def end_capture(self, stream):
        graph_id = id(self.capture)
        self.graphs[graph_id], self.capture = self.capture, None
        return self.graph_type(graph_id)

    def launch_graph(self, graph, stream):
        self.launch_count += 1
        self.queue += self.graphs[int(graph)]

    def synchronize_stream(self, stream):
        assert self.capture is None
        while self.queue:
            self.queue.pop(0)()


@pytest.fixture
def gpu(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return FakeGpu(monkeypatch)


def test_engine_matches_pytorch_in_one_launch_and_keeps_state_on_the_device(gpu, capsys):
    bundle = REPO / "tests/formats/v1/yowov2/bundle"
    run_cli("verify", bundle)
    assert "OK: tensorrt in fp32" in capsys.readouterr().out

    model = Model.load(bundle, "tensorrt")
    assert len(gpu.plans) == 1 and len(next(iter(gpu.plans))) > 100_000  # the second load was a cache hit
    stream, frame = model.stream(), np.zeros((32, 64, 3), np.uint8)
    stream.push(frame)
    gpu.transferred_bytes = gpu.enqueue_count = gpu.launch_count = 0
    stream.push(frame)
    assert gpu.transferred_bytes == 4 * (frame.size + sum(np.prod(shape) for shape in model.manifest.outputs.values()))
    assert (gpu.enqueue_count, gpu.launch_count) == (0, 1)

    del model, stream
    gc.collect()
    assert not gpu.memory and not gpu.pinned and not gpu.graphs


def test_engine_runs_when_graph_capture_fails(gpu, capsys):
    gpu.can_capture = False
    run_cli("verify")
    assert "OK: tensorrt in int8" in capsys.readouterr().out and not gpu.launch_count


def test_concurrent_streams_are_batched_and_get_separate_results(gpu):
    model = Model.load(backend="tensorrt", precision="fp32", workers=6)
    frames = read_demo_frames((256, 192), 18)
    videos = [frames[start : start + 3] for start in range(0, 18, 3)]

    def step_video(model, video):
        state = model.executor.create_state()
        return [model.executor.step(image, state)["cls"] for image in video]

    with ThreadPoolExecutor(6) as pool:
        actual = list(pool.map(partial(step_video, model), videos))
    expected = map(partial(step_video, Model.load(backend="onnxruntime", precision="fp32")), videos)
    np.testing.assert_allclose(actual, list(expected), atol=1e-3)
    step_count = 6 * (3 + model.manifest.warmup_steps)
    assert step_count / 3 <= gpu.launch_count < 0.8 * step_count


def test_missing_gpu_is_reported_and_auto_selects_a_cpu_backend():
    assert "needs an NVIDIA GPU" in capture_cli_error("verify", "--backend", "tensorrt")
    assert Model.load().backend in CPU_BACKENDS


def test_build_plan_rejects_an_invalid_graph():
    with pytest.raises(MMEdgeError, match="cannot read the graph"):
        tensorrt_plans.build_plan(b"not a graph")
