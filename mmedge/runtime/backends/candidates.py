"""The back ends and precisions on which this machine can run a bundle."""

from itertools import product
from typing import NamedTuple

from mmedge.core.types import PRECISIONS, Precision
from mmedge.formats.manifest import Manifest, get_graph_filenames
from mmedge.runtime.backends import (
    BACKENDS,
    BASE_BACKEND,
    check_backend_name,
    check_precision_name,
    get_unavailable_reason,
)
from mmedge.utils.errors import MMEdgeError


class BackendConfig(NamedTuple):
    backend: str
    precision: Precision

    def __str__(self) -> str:
        return f"{self.backend} in {self.precision}"


def _get_unsupported_reason(manifest: Manifest, config: BackendConfig) -> str | None:
    if set(get_graph_filenames(*config)) <= manifest.checksums.keys():
        return get_unavailable_reason(*config)
    export_option = "--backend ncnn" if config.backend == "ncnn" else f"--precision {config.precision}"
    return f"The bundle has no graph for {config}. Export it again with {export_option}."


def list_backend_configs(manifest: Manifest, backend: str = "auto", precision: str = "auto") -> list[BackendConfig]:
    """Return the configs that match `backend` and `precision` and can run here. If there is none, raise the reason."""
    backends = BACKENDS if backend == "auto" else [check_backend_name(backend)]
    exported_precisions = [name for name in PRECISIONS if name == "fp32" or name in manifest.precisions]
    precisions = exported_precisions if precision == "auto" else [check_precision_name(precision)]
    configs = [BackendConfig(*pair) for pair in product(backends, precisions)]
    unsupported_reasons = {config: _get_unsupported_reason(manifest, config) for config in configs}
    if all(unsupported_reasons.values()):
        default_backend = "openvino" if precision == "bf16" else BASE_BACKEND
        reported_config = BackendConfig(default_backend if backend == "auto" else backend, precisions[0])
        raise MMEdgeError(unsupported_reasons[reported_config])
    return [config for config, reason in unsupported_reasons.items() if reason is None]
