"""Resolution of a box's actions from its label or its attributes."""

import re
from collections.abc import Iterable

from mmedge.data.importers.context import ImportContext
from mmedge.data.importers.xml_reader import Element
from mmedge.utils.name_matching import normalize_name

type Attributes = tuple[tuple[str, str], ...]  # (name, value) pairs

_PERSON_LABELS = {"person", "persons", "people", "human", "pedestrian", "actor", "worker", "player"}
_ACTION_ATTRIBUTE_PATTERN = re.compile(r"action|activit|behavio")
_BOX_METADATA_ATTRIBUTES = {"occluded", "truncated", "difficult", "is_crowd", "iscrowd", "track_id", "keyframe"}
_EMPTY_VALUES = {"", "false", "no", "none", "unknown", "undefined", "__undefined__", "n/a", "-"}
_TRUE_VALUES = {"true", "yes"}
_CHECKBOX_VALUES = _TRUE_VALUES | {"false", "no"}
_NEGATION_PATTERN = re.compile(r"not?[_ -]")  # as in "no_phone"


def is_person_label(label: str) -> bool:
    return normalize_name(label) in _PERSON_LABELS


def is_empty_value(value: str) -> bool:
    return normalize_name(value) in _EMPTY_VALUES


def is_checkbox_value(value: str) -> bool:
    return normalize_name(value) in _CHECKBOX_VALUES


class ActionResolver:
    """Maps the labels and attributes of one file to action indices, following `--actions-from` if it is set."""

    def __init__(self, context: ImportContext) -> None:
        self._context = context
        self._selected_attributes = set(map(normalize_name, context.actions_from))
        self._missing_attributes = self._selected_attributes - {"label"}
        self._free_text_attributes: set[str] = set()
        self._cache: dict[tuple[str, Attributes], tuple[int, ...]] = {}
        self.uses_labels_as_actions = False

    def register_attributes(self, definitions: Iterable[Element]) -> None:
        """Record which of the attribute `definitions` in CVAT's `meta` accept free text or numbers."""
        for definition in definitions:
            if definition.findtext("input_type") in ("text", "number"):
                self._free_text_attributes.add(normalize_name(definition.findtext("name", "")))

    @property
    def missing_attributes(self) -> list[str]:
        """The attributes in `--actions-from` that no box has had so far."""
        return sorted(self._missing_attributes)

    def is_action_attribute(self, name: str) -> bool:
        """Return whether `--actions-from` selects the attribute `name`, or by default whether it is named like one."""
        if self._selected_attributes:
            return normalize_name(name) in self._selected_attributes
        return bool(_ACTION_ATTRIBUTE_PATTERN.search(normalize_name(name)))

    def resolve_person_attributes(self, attributes: Attributes) -> list[str]:
        """Return the action names in the `attributes` of a person, which never include a label."""
        if self._selected_attributes:
            return self._select_action_names("", attributes)
        return self._infer_action_names("", attributes, is_person=True)

    def resolve_actions(self, label: str, attributes: Attributes) -> tuple[int, ...]:
        """Return the sorted action indices of a box with `label` and `attributes`."""
        if (actions := self._cache.get((label, attributes))) is None:
            if self._selected_attributes:
                names = self._select_action_names(label, attributes)
            else:
                names = self._infer_action_names(label, attributes, is_person_label(label))
            indices = set(map(self._context.actions.get_or_add_index, names))
            actions = self._cache[label, attributes] = tuple(sorted(indices))
        return actions

    def _use_label_as_action(self, label: str) -> list[str]:
        self.uses_labels_as_actions = True
        return [label] if label.strip() else []

    def _select_action_names(self, label: str, attributes: Attributes) -> list[str]:
        self._missing_attributes -= {normalize_name(name) for name, _ in attributes}
        names = _extract_action_names(
            (name, value) for name, value in attributes if normalize_name(name) in self._selected_attributes
        )
        return names + self._use_label_as_action(label) if "label" in self._selected_attributes else names

    def _infer_action_names(self, label: str, attributes: Attributes, is_person: bool) -> list[str]:
        attributes = tuple(pair for pair in attributes if normalize_name(pair[0]) not in _BOX_METADATA_ATTRIBUTES)
        checkboxes = [pair for pair in attributes if is_checkbox_value(pair[1])]
        value_pairs = [pair for pair in attributes if pair not in checkboxes]
        action_pairs = [pair for pair in value_pairs if self.is_action_attribute(pair[0])]
        choices = [
            (name, value)
            for name, value in value_pairs
            if normalize_name(name) not in self._free_text_attributes and not value.isdigit()
        ]
        uses_attributes = action_pairs or (is_person and (checkboxes or choices))
        negations = [pair for pair in value_pairs if _NEGATION_PATTERN.match(normalize_name(pair[1]))]
        candidates = checkboxes + (action_pairs or choices) if uses_attributes else []
        selected_pairs = [pair for pair in candidates if pair not in negations]
        for name, value in attributes:
            if (name, value) not in selected_pairs and not is_empty_value(value):
                subject = f"The value {value!r} of" if (name, value) in negations else "The attribute"
                self._context.add_note(f"{subject} {name!r} is not read as an action. --actions-from overrides this.")
        return _extract_action_names(selected_pairs) if uses_attributes else self._use_label_as_action(label)


def _extract_action_names(attributes: Iterable[tuple[str, str]]) -> list[str]:
    """Return the name of each checked checkbox, and the value of each other attribute that is set."""
    return [
        name if normalized_value in _TRUE_VALUES else value
        for name, value in attributes
        if (normalized_value := normalize_name(value)) not in _EMPTY_VALUES
    ]
