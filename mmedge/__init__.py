"""Real-time action detection in video. `mmedge.runtime` runs bundles, and `mmedge.plugin` extends MMAction2."""

import os
from pathlib import Path

__version__ = "0.2.0.dev0"
# ONNX Runtime sends telemetry on import, before any call could disable it. mmdeploy and torch import it too.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def config_file(name: str) -> str:
    """Return the path of the packaged config `name`, such as "_base_/own_boxes.py", for another config's `_base_`."""
    return str(Path(__file__).parent / ".mim" / "configs" / name)
