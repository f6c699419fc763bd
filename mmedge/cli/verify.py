"""`mmedge verify`: replays a bundle's reference run on this machine."""

from pathlib import Path

from mmedge.formats.reference_run import ReferenceRun
from mmedge.runtime import Model
from mmedge.runtime.inference.verification import TOLERANCES, get_reference_outputs, verify_executor


def main(*, bundle: Path, backend: str, precision: str) -> None:
    model = Model.load(bundle, backend, precision)
    reference_run = ReferenceRun.read(bundle)
    error = verify_executor(model.executor, reference_run)
    reference_name, _ = get_reference_outputs(reference_run, model.precision)
    backend_config, tolerance = model.executor.backend_config, TOLERANCES[model.precision]
    print(f"OK: {backend_config} is within {error:.1e} of {reference_name} (limit {tolerance}).")
