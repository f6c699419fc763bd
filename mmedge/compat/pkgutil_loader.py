"""mmcv and MMEngine look for `mmcv._ext` with `pkgutil.find_loader`, which Python 3.14 removed."""

import pkgutil
from importlib.abc import Loader
from importlib.util import find_spec
from types import SimpleNamespace

from mmcv.utils import ext_loader
from mmengine.utils.dl_utils import misc


def _find_loader(name: str) -> Loader | None:
    spec = find_spec(name)
    return spec.loader if spec else None


def apply_patch() -> None:
    """Replace `pkgutil` in those two modules only. Their functions are imported by name in many other modules."""
    for module in (ext_loader, misc):
        vars(module)["pkgutil"] = SimpleNamespace(**vars(pkgutil) | {"find_loader": _find_loader})
