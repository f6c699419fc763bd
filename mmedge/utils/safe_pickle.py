"""An unpickler that accepts only plain data and NumPy arrays, so that a file cannot execute code."""

import codecs
import pickle
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np

from mmedge.utils.errors import MMEdgeError

# NumPy 2 renamed `core` to `_core`, and files with either name are in use.
# The functions are private, so they are obtained from the pickle protocol of an array.
NUMPY_GLOBALS: dict[str, Any] = {
    "numpy.ndarray": np.ndarray,
    "numpy.dtype": np.dtype,
    **{
        f"numpy.{core}.{name}": function
        for core in ("core", "_core")
        for name, function in {
            "multiarray._reconstruct": np.zeros(1).__reduce__()[0],
            "multiarray.scalar": np.float64(0).__reduce__()[0],
            "numeric._frombuffer": np.zeros(1).__reduce_ex__(5)[0],
        }.items()
    },
}
_ALLOWED_GLOBALS = {**NUMPY_GLOBALS, "collections.OrderedDict": OrderedDict, "_codecs.encode": codecs.encode}


class UnsafePickleError(pickle.UnpicklingError):
    def __init__(self, name: str) -> None:
        super().__init__(f"it holds code ({name}), not only data")


class _RestrictedUnpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        qualified_name = f"{module}.{name}"
        if qualified_name not in _ALLOWED_GLOBALS:
            raise UnsafePickleError(qualified_name)
        return _ALLOWED_GLOBALS[qualified_name]


def load_pickle(path: Path) -> Any:
    with path.open("rb") as file:
        try:
            return _RestrictedUnpickler(file, encoding="latin1").load()  # latin1 is required for Python 2 arrays
        except Exception as error:  # a corrupt pickle can raise almost any exception type
            raise MMEdgeError(f"Cannot read {path}: {error}") from error
