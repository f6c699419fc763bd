"""Access to the datasets inside MMEngine's `RepeatDataset`, `ConcatDataset` and similar wrappers."""

from collections.abc import Mapping
from typing import Any


def unwrap_datasets(dataset: Any) -> list[Any]:
    """Return the innermost datasets of a built `dataset`, or the innermost configs of a dataset config."""
    fields = dataset if isinstance(dataset, Mapping) else vars(dataset)
    children = fields.get("datasets") or ([fields["dataset"]] if "dataset" in fields else [])
    return [leaf for child in children for leaf in unwrap_datasets(child)] or [dataset]
