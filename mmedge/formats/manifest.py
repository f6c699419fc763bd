"""`manifest.json`: the metadata that the runtime needs to execute a bundle's graph."""

import hashlib
import math
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import msgspec
import numpy as np

from mmedge.core.detections import SelectionConfig
from mmedge.core.scores import Activation
from mmedge.core.types import DEFAULT_THRESHOLD, Count, Fraction, FrameRate, Precision, Task
from mmedge.formats.versions import read_json
from mmedge.utils.errors import MMEdgeError
from mmedge.utils.files import write_atomically

MANIFEST_FILE = "manifest.json"
GRAPH_FILE = "model.onnx"
DETECTOR_FILE = "detector.onnx"
REFERENCE_RUN_FILE = "recording.npz"
FRAME_INPUT = "frame"
DETECTOR_OUTPUTS = ("person_box", "person_score")

SideLength = Annotated[int, msgspec.Meta(ge=1, le=8192)]

_MAX_STATE_BYTES = 2**33


def get_graph_filenames(backend: str, precision: str = "fp32") -> tuple[str, ...]:
    """Return the bundle files that `backend` loads for `precision`. bf16 uses the fp32 graph."""
    if backend == "ncnn":
        return "model.ncnn.param", "model.ncnn.bin"
    return (f"model.{precision}.onnx",) if precision in ("fp16", "int8") else (GRAPH_FILE,)


def compute_checksum(graph: bytes) -> str:
    return hashlib.sha256(graph).hexdigest()


class StateLink(msgspec.Struct, frozen=True):
    """Feeds the graph's `input` with its `output` from `delay` steps earlier. `output` can name the frame input."""

    input: str
    output: str
    delay: Count
    shape: tuple[Annotated[int, msgspec.Meta(ge=1)], ...]
    from_zero: bool = False  # reads zeros before a stream's first frame, instead of the warm-up's outputs


class DetectorManifest(msgspec.Struct, frozen=True, kw_only=True):
    """The person detector of a per-person model."""

    input_size: tuple[SideLength, SideLength]  # width, height
    candidates: Annotated[int, msgspec.Meta(ge=1, le=2**24)]
    every: Count  # the detection interval, in analysed frames
    min_score: Fraction
    nms_iou: Fraction
    graph_sha256: str

    @property
    def outputs(self) -> dict[str, tuple[int, ...]]:
        return dict(zip(DETECTOR_OUTPUTS, [(1, self.candidates, 4), (1, self.candidates)], strict=True))


class PrecisionMetadata(msgspec.Struct, frozen=True):
    cost: float | None  # the frame-mAP loss relative to fp32, in points, if export had labelled data


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    format_version: int
    task: Task
    classes: list[str]
    input_size: tuple[SideLength, SideLength]  # width, height
    preprocessing: Literal["rgb_0_255_stretch_bicubic"] = "rgb_0_255_stretch_bicubic"
    fps: FrameRate
    outputs: dict[str, tuple[int, ...]]  # name: shape
    state: list[StateLink]
    warmup_steps: Annotated[int, msgspec.Meta(ge=0, le=1024)]  # extra steps on a stream's first frame
    selection: SelectionConfig = SelectionConfig()  # for dense detection
    activation: Activation = "sigmoid"
    detector: DetectorManifest | None = None
    threshold: float = DEFAULT_THRESHOLD  # the default score threshold of `mmedge run`
    action_thresholds: dict[str, Fraction] = {}  # overrides of `threshold`, by class name
    graph_sha256: str
    precisions: dict[Precision, PrecisionMetadata] = {}  # the exported precisions below fp32
    derived_sha256: dict[str, str] = {}  # of the graphs for ncnn and for lower precisions, by file name

    @property
    def checksums(self) -> dict[str, str]:
        """The SHA-256 digest of every graph, by file name."""
        detector_checksums = {DETECTOR_FILE: self.detector.graph_sha256} if self.detector else {}
        return self.derived_sha256 | {GRAPH_FILE: self.graph_sha256} | detector_checksums

    @property
    def interval(self) -> int:
        """The distance between the steps of a chain that no other step affects."""
        delays = {link.delay for link in self.state}
        return delays.pop() if len(delays) == 1 else 1

    def read_graph(self, path: Path) -> bytes:
        """Return the content of the graph file `path`, after verifying its checksum."""
        graph = path.read_bytes() if path.is_file() else b""
        if compute_checksum(graph) != self.checksums.get(path.name):
            raise MMEdgeError(f"{path} is missing, damaged or from another bundle. Copy the whole bundle again.")
        return graph

    def get_class_thresholds(self) -> np.ndarray:
        """Return the score threshold of each class, in the order of `classes`."""
        return np.array([self.action_thresholds.get(name, self.threshold) for name in self.classes])

    def write(self, bundle: Path, **changes: Any) -> Self:
        """Write a copy with `changes` applied to the directory `bundle`, and return that copy."""
        manifest = msgspec.structs.replace(self, **changes)
        with write_atomically(bundle / MANIFEST_FILE) as temporary_path:
            temporary_path.write_bytes(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")
        return manifest

    @classmethod
    def read(cls, bundle: Path) -> Self:
        path = bundle / MANIFEST_FILE
        if not path.is_file():
            raise MMEdgeError(f"{bundle} is not a bundle: it has no {MANIFEST_FILE}. `mmedge export` creates one.")
        manifest = read_json("bundle", path, cls)
        if sum(4 * link.delay * math.prod(link.shape) for link in manifest.state) > _MAX_STATE_BYTES:
            raise MMEdgeError(f"{path} requires over {_MAX_STATE_BYTES >> 30} GB of state per stream.")
        class_count = manifest.outputs.get("cls", (0,))[-1]
        if class_count != len(manifest.classes):
            raise MMEdgeError(f"{path} lists {len(manifest.classes)} classes, but the graph outputs {class_count}.")
        if unknown_names := manifest.action_thresholds.keys() - set(manifest.classes):
            raise MMEdgeError(f"{path} has a threshold for {min(unknown_names)!r}, which is not among its classes.")
        return manifest
