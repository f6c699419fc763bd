"""The mmaction2 1.2.0 wheel omits `models/localizers/drn` yet imports it, so `mmaction.models` cannot load."""

import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import mmaction

_PACKAGE = "mmaction.models.localizers.drn"


class DRN:
    """A stub for the missing model."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise ImportError("The mmaction2 wheel does not contain DRN. Install mmaction2 from source to use it.")


def apply_patch() -> None:
    if (Path(mmaction.__file__).parent / "models" / "localizers" / "drn").is_dir():
        return
    stub_module = ModuleType(f"{_PACKAGE}.drn")
    vars(stub_module)["DRN"] = DRN
    sys.modules.setdefault(_PACKAGE, ModuleType(_PACKAGE))
    sys.modules.setdefault(stub_module.__name__, stub_module)
