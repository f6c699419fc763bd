"""Prepares an `end` event for each open action, which the next run emits if this one dies."""

import uuid
from collections import defaultdict

from msgspec.structs import asdict, replace

from mmedge.core.results import FrameResult
from mmedge.runtime.events.schema import ActionEnd, ActionStart, Event, format_current_time


class OpenActions:
    def __init__(self) -> None:
        self._ends_by_source: dict[str, dict[tuple[int | None, str], ActionEnd]] = defaultdict(dict)
        self.changed_ends: dict[str, ActionEnd | None] = {}  # by id, None if obsolete
        self._uncommitted_ids: set[str] = set()

    def mark_committed(self) -> None:
        self.changed_ends.clear()
        self._uncommitted_ids.clear()

    def record_event(self, event: Event) -> None:
        ends = self._ends_by_source[event.source]
        if isinstance(event, ActionStart):
            end = ActionEnd(**asdict(event), duration=round(event.time - event.since, 4), reason="crashed")
            self._uncommitted_ids.add(end_id := str(uuid.uuid4()))
            self._set_end(replace(end, id=end_id))
        elif isinstance(event, ActionEnd) and (event.person, event.action) in ends:
            end_id = str(ends.pop((event.person, event.action)).id)
            if end_id in self._uncommitted_ids:  # so that memory stays bounded while commits fail
                self._uncommitted_ids.remove(end_id)
                del self.changed_ends[end_id]
            else:
                self.changed_ends[end_id] = None

    def record_result(self, source_name: str, frame_index: int, time: float, result: FrameResult) -> None:
        """Extend the open actions that are active in `result` to `time`."""
        if not (ends := self._ends_by_source.get(source_name)):
            return
        subjects = {person.id: (person.box, person.actions) for person in result.people}
        for (person_id, action), end in list(ends.items()):
            box, scores = (None, result.actions) if person_id is None else subjects.get(person_id, (None, None))
            if scores and action in scores and time > end.time:
                times = dict(time=round(time, 4), duration=round(time - end.since, 4))
                clock = end.clock and format_current_time()
                score = max(end.score, scores[action])
                self._set_end(replace(end, box=box, frame=frame_index, score=score, clock=clock, **times))

    def _set_end(self, end: ActionEnd) -> None:
        self._ends_by_source[end.source][end.person, end.action] = self.changed_ends[str(end.id)] = end
