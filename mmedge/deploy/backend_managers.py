"""mmdeploy back end managers for bundles. The upstream managers need TensorRT 8, OpenVINO 2022 or a C++ build."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mmdeploy.backend.base import BACKEND_MANAGERS, get_backend_manager
from mmdeploy.utils import get_codebase_config

from mmedge.compat.log_filter import suppress_non_error_logs
from mmedge.formats.manifest import Manifest, get_graph_filenames
from mmedge.runtime.backends import BACKENDS


def _register_manager(backend: str) -> None:
    # Import the upstream manager first. Its lazy import would otherwise replace the one registered below.
    upstream_manager: Any = get_backend_manager(backend)

    @BACKEND_MANAGERS.register(backend)
    class BundleManager(upstream_manager):
        @classmethod
        def to_backend(cls, ir_files: Sequence[str], work_dir: str, deploy_cfg: Any, **kwargs: Any) -> Sequence[str]:
            """Return the graph files of the bundle in `work_dir`, which `torch2onnx` has converted and verified."""
            if get_codebase_config(deploy_cfg).get("type") != "mmedge":
                return super().to_backend(ir_files, work_dir, deploy_cfg=deploy_cfg, **kwargs)
            manifest = Manifest.read(Path(work_dir))
            paths = [Path(work_dir, name) for name in get_graph_filenames(backend)]
            for path in paths:
                manifest.read_graph(path)  # raises if the file is missing or damaged
            return list(map(str, paths))


with suppress_non_error_logs():
    for _backend in BACKENDS:
        _register_manager(_backend)
