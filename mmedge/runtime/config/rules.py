"""Applies a site's action rules to a bundle's classes."""

import numpy as np

from mmedge.formats.manifest import Manifest
from mmedge.runtime.config.site import Rule, Site
from mmedge.utils.errors import MMEdgeError
from mmedge.utils.name_matching import build_name_index, normalize_name


def resolve_class_rules(site: Site, classes: list[str]) -> dict[str, Rule]:
    """Return the rule of each action that raises events, keyed by its name in `classes`."""
    if (rules := site.rules) is None:
        return dict.fromkeys(classes, Rule())
    class_indices = build_name_index(classes)
    if unknown_names := [name for name in rules if normalize_name(name) not in class_indices]:
        raise MMEdgeError(
            f"Unknown action {unknown_names[0]!r} in the site's `actions`. "
            f"The model's classes are {', '.join(classes)}."
        )
    return {classes[class_indices[normalize_name(name)]]: rule for name, rule in rules.items()}


def resolve_thresholds(site: Site, manifest: Manifest) -> np.ndarray:
    """Return one threshold per class. In order of precedence, it comes from its rule, `site` or `manifest`."""
    thresholds = (
        manifest.get_class_thresholds() if site.threshold is None else np.full(len(manifest.classes), site.threshold)
    )
    for name, rule in resolve_class_rules(site, manifest.classes).items():
        if rule.threshold is not None:
            thresholds[manifest.classes.index(name)] = rule.threshold
    return thresholds
