"""Verifies a back end against a bundle's reference run."""

import numpy as np

from mmedge.core.types import Precision
from mmedge.formats.manifest import Manifest
from mmedge.formats.reference_run import ReferenceRun
from mmedge.runtime.inference.executor import Outputs, StepExecutor
from mmedge.utils.errors import MMEdgeError
from mmedge.video.resize import resize_image

# fp32: the maximum error of a value, relative to its magnitude plus its tensor's median magnitude.
# Lower precisions round in every layer, so their limit is on the RMS error over the tensor's standard deviation.
TOLERANCES = dict(fp32=5e-3, fp16=0.03, bf16=0.15, int8=0.3)


def verify_executor(executor: StepExecutor, reference_run: ReferenceRun) -> float:
    """Stream the reference frames through `executor`. Return the largest error, or raise if it exceeds the limit."""
    manifest, precision = executor.manifest, executor.backend_config.precision
    reference_name, expected = get_reference_outputs(reference_run, precision)
    _check_shapes(reference_run, expected, manifest)
    compute_error = _compute_max_relative_error if precision == "fp32" else _compute_normalized_rmse
    actual = compute_outputs(executor, reference_run)
    errors = {name: compute_error(actual[name], expected[name]) for name in actual}
    if reference_run.detector_outputs and manifest.detector and executor.detector:
        image = resize_image(reference_run.frames[0], manifest.detector.input_size)
        candidates = executor.detector.predict_candidates(image)
        for name, array in reference_run.detector_outputs.items():
            errors[name] = _compute_max_relative_error(candidates[name], array)
    for name, error in errors.items():
        # A detector always computes in fp32.
        limit = TOLERANCES["fp32" if name in reference_run.detector_outputs else precision]
        if not error <= limit:  # also true for NaN
            raise MMEdgeError(
                f"{executor.backend_config} differs from {reference_name}: "
                f"the output {name!r} has an error of {error:.2g}, and the limit is {limit}."
            )
    return max(errors.values())


def get_reference_outputs(reference_run: ReferenceRun, precision: Precision) -> tuple[str, Outputs]:
    """Return the display name and the outputs of the run that `precision` is compared with."""
    if precision == "int8" and reference_run.int8_outputs:
        return "its run at export", reference_run.int8_outputs
    return "PyTorch", reference_run.outputs


def compute_outputs(executor: StepExecutor, reference_run: ReferenceRun) -> Outputs:
    """Return the executor's counterpart of `reference_run.outputs`."""
    state = executor.create_state()
    steps = (executor.step(frame, state) for frame in reference_run.frames)
    checked_steps = [outputs for index, outputs in enumerate(steps) if index in reference_run.checked_indices]
    return {name: np.stack([outputs[name] for outputs in checked_steps]) for name in executor.manifest.outputs}


def _check_shapes(reference_run: ReferenceRun, expected: Outputs, manifest: Manifest) -> None:
    indices, frames = reference_run.checked_indices.tolist(), reference_run.frames
    output_shapes = {name: (len(indices), *shape) for name, shape in manifest.outputs.items()}
    detector_shapes = manifest.detector.outputs if manifest.detector else {}
    if (
        frames.shape[1:] != (*manifest.input_size[::-1], 3)
        or {name: array.shape for name, array in expected.items()} != output_shapes
        or {name: array.shape for name, array in reference_run.detector_outputs.items()} not in ({}, detector_shapes)
        or not (indices and set(indices) <= set(range(len(frames))) and indices == sorted(set(indices)))
    ):
        raise MMEdgeError("The reference run belongs to another bundle. Copy the whole bundle again.")


def _compute_max_relative_error(actual: np.ndarray, expected: np.ndarray) -> float:
    magnitudes = np.abs(expected)
    frame_medians = np.median(magnitudes, axis=tuple(range(1, magnitudes.ndim)), keepdims=True)
    return float((np.abs(actual - expected) / (magnitudes + np.maximum(frame_medians, 1))).max())


def _compute_normalized_rmse(actual: np.ndarray, expected: np.ndarray) -> float:
    return float(np.sqrt(np.mean((actual - expected) ** 2)) / max(expected.std(), 1))
