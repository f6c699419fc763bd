"""Exports trained models as bundles. Importing it registers mmedge's codebase with mmdeploy, if installed."""

from importlib import import_module
from importlib.util import find_spec

import mmedge.plugin  # noqa: F401  (applies the patches and registers the models)

if find_spec("mmdeploy"):
    import_module("mmedge.deploy.codebase")
    import_module("mmedge.deploy.backend_managers")
