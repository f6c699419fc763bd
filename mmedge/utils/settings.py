"""Validation of a section of a model config."""

from collections.abc import Mapping
from typing import Any

import msgspec

from mmedge.utils.errors import MMEdgeError


def parse_settings[T: msgspec.Struct](values: Mapping[str, Any], settings_type: type[T], section_name: str) -> T:
    """Validate `values` and convert them to `settings_type`. Error messages name `section_name`."""
    try:
        return msgspec.convert(dict(values), settings_type)
    except msgspec.ValidationError as error:
        raise MMEdgeError(f"{section_name} is not valid: {error}.") from error
