"""The event types. docs/cameras.md describes their fields, which are serialised in the order of declaration."""

import json
from datetime import UTC, datetime
from typing import Any, Literal

import msgspec

EndReason = Literal["finished", "camera_down", "stopped", "crashed"]


def format_current_time() -> str:
    """Return the value of a `clock` field."""
    return datetime.now(UTC).isoformat(timespec="milliseconds")


class _BaseEvent(msgspec.Struct, tag_field="event", frozen=True, omit_defaults=True):
    source: str

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as outputs and callbacks receive them, without those that are None."""
        return msgspec.to_builtins(self)

    def to_json(self) -> str:
        return json.dumps(self.to_dict())


class ActionEvent(_BaseEvent, frozen=True, kw_only=True):
    """A whole-frame model has no `person`, `box` or `zones`."""

    action: str
    person: int | None = None
    box: list[float] | None = None
    zones: list[str] | None = None
    frame: int
    time: float
    since: float
    score: float


class ActionStart(ActionEvent, tag="start", frozen=True, kw_only=True):
    clock: str | None = None  # the wall-clock time, for live sources only
    id: str | None = None  # unique; the event store assigns it


class ActionEnd(ActionEvent, tag="end", frozen=True, kw_only=True):
    duration: float
    reason: EndReason
    clock: str | None = None
    id: str | None = None


class CameraUp(_BaseEvent, tag="camera_up", frozen=True):
    clock: str | None = None
    id: str | None = None


class CameraDown(_BaseEvent, tag="camera_down", frozen=True):
    reason: str
    clock: str | None = None
    id: str | None = None


type Event = ActionStart | ActionEnd | CameraUp | CameraDown

EVENT_FIELDS = {"event", *ActionEnd.__struct_fields__}  # those of the other types are a subset
