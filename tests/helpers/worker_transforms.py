"""Transforms that a spawned worker process can import by name, unlike those in a test module."""

import sys


class RecordPatches:
    """Add to each sample whether the plugin's patches are active in the process that loads it."""

    def __call__(self, results):
        return dict(results, is_plugin_imported="mmedge.plugin" in sys.modules, has_mmcv_ops="mmcv._ext" in sys.modules)
