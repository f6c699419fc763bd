"""Repair of the presentation timestamps of a file's packets, and their assignment to decoded images.

A stray timestamp is far from those around it, and is replaced. After a clock reset, all later timestamps are shifted to
continue from the earlier ones. A lasting forward jump is a gap in the recording, and is kept.
"""

import heapq
import math
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise
from statistics import median_low

import av

MAX_REORDER_DEPTH = 16  # the most packets that can precede a packet in decode order and follow it in display order
_MAX_B_FRAMES = 32  # the most packets that can follow a packet in decode order and precede it in display order
_LOOKAHEAD_PACKETS = 2 * _MAX_B_FRAMES
_MIN_JUMP_SECONDS = 1.0
# A first or last frame that is this far from the others is a stray. A nearer one is separated from them by a gap.
_MIN_EDGE_STRAY_SECONDS = 900
_MIN_EDGE_STRAY_PERIODS = 100
_MIN_VACANCY_PERIODS = 1.5  # an interval of this many frame periods has room for another frame


class TimestampRepairer:
    """Repairs one sequence of packets. `modulus` is the number of ticks after which its timestamps wrap around."""

    def __init__(self, fps: float, seconds_per_tick: float, has_b_frames: bool, modulus: int | None) -> None:
        self._packets: Iterator[av.Packet] = iter(())
        self._modulus = modulus
        self._has_b_frames = has_b_frames
        self._nominal_period = max(round(1 / fps / seconds_per_tick), 1)
        self._min_edge_stray_ticks = _MIN_EDGE_STRAY_SECONDS / seconds_per_tick
        self.jump_ticks = max(_MAX_B_FRAMES / fps, _MIN_JUMP_SECONDS) / seconds_per_tick
        self.has_repaired = False
        self.estimated_timestamps: set[int] = set()  # the replacements of the strays
        self._lookahead: deque[av.Packet] = deque()
        self._recent_timestamps: deque[int] = deque(maxlen=MAX_REORDER_DEPTH + 1)
        self._offset = 0

    def repair_packets(self, packets: Iterator[av.Packet]) -> Iterator[av.Packet]:
        """Yield `packets` in their order, with `pts` repaired. This reads ahead only at the start and at a jump."""
        self._packets = self._unwrap_timestamps(packets, self._modulus) if self._modulus else packets
        try:
            while (packet := self._lookahead.popleft() if self._lookahead else next(self._packets, None)) is not None:
                if packet.pts is not None:
                    packet.pts += self._offset
                    if not packet.is_discard:
                        packet.pts = self._repair_timestamp(packet.pts, packet.dts)
                        self._recent_timestamps.append(packet.pts)
                yield packet
        finally:
            self._packets = iter(())  # a reference cycle would keep the file open until the next garbage collection

    def _unwrap_timestamps(self, packets: Iterable[av.Packet], modulus: int) -> Iterator[av.Packet]:
        """Give each jump its shorter direction. FFmpeg reads a backward jump as a wraparound, almost a day forward."""
        previous_timestamp = None
        for packet in packets:
            if packet.pts is not None:
                if previous_timestamp is not None and (
                    wrap_count := round((packet.pts - previous_timestamp) / modulus)
                ):
                    self.has_repaired = True
                    packet.pts -= wrap_count * modulus
                    packet.dts = None if packet.dts is None else packet.dts - wrap_count * modulus
                previous_timestamp = packet.pts
            yield packet

    def _repair_timestamp(self, timestamp: int, decode_timestamp: int | None) -> int:
        recent = self._recent_timestamps
        if recent and timestamp < min(recent) - (0 if len(recent) == recent.maxlen else self.jump_ticks):
            self.has_repaired = True
            return self._repair_backward_jump(timestamp)
        neighbors = recent or self._peek_timestamps(1)
        if not neighbors or min(neighbors) - self.jump_ticks <= timestamp <= max(neighbors) + self.jump_ticks:
            return timestamp
        delay = 0 if decode_timestamp is None else timestamp - self._offset - decode_timestamp
        if not self._is_stray(timestamp, delay):
            return timestamp
        return self._replace_stray()

    def _peek_timestamps(self, packet_count: int = _LOOKAHEAD_PACKETS) -> list[int]:
        self._lookahead.extend(islice(self._packets, max(packet_count - len(self._lookahead), 0)))
        packets = islice(self._lookahead, packet_count)
        return [packet.pts + self._offset for packet in packets if packet.pts is not None and not packet.is_discard]

    def _is_stray(self, timestamp: int, delay: int) -> bool:
        """Distinguish a stray from a gap. `delay` is `timestamp` minus the packet's decode timestamp."""
        following = self._peek_timestamps()
        earlier_count = sum(other < timestamp for other in following)
        if earlier_count > _MAX_B_FRAMES or delay < -self.jump_ticks:
            return True
        others = [*self._recent_timestamps, *following]
        distance = max(min(others) - timestamp, timestamp - max(others))
        if len(others) > 1 and distance > self._min_edge_stray_ticks:
            return distance > _MIN_EDGE_STRAY_PERIODS * self._estimate_period(others)
        if any(other > timestamp - self.jump_ticks for other in following):
            return False
        # The file ends here, so the packet could also be its last frame, after a gap.
        if not self._has_b_frames:
            return earlier_count > 0 or delay > self.jump_ticks
        if not self._recent_timestamps:
            return earlier_count > 0
        neighbors = sorted([*sorted(self._recent_timestamps)[-MAX_REORDER_DEPTH // 2 :], *following])
        period = self._estimate_period(neighbors)
        periods = [round((later - earlier) / period) for earlier, later in pairwise(neighbors)]
        return [count for count in periods if count != 1] == [2]  # a constant frame rate, with one frame absent

    def _repair_backward_jump(self, timestamp: int) -> int:
        following, latest = self._peek_timestamps(), max(self._recent_timestamps)
        period = self._estimate_period(self._recent_timestamps)
        if not following or median_low(following) - period * len(following) / 2 > (timestamp + latest) / 2:
            return self._replace_stray()
        candidates = (timestamp, *following[:MAX_REORDER_DEPTH])
        shift = latest + period - min(other for other in candidates if other >= timestamp - self.jump_ticks)
        self._offset += shift
        return timestamp + shift

    def _replace_stray(self) -> int:
        self.has_repaired = True
        self.estimated_timestamps.add(timestamp := self._estimate_timestamp())
        return timestamp

    def _estimate_timestamp(self) -> int:
        """Return the timestamp of a stray packet: that of the nearest vacancy among its neighbors in display order."""
        recent, following = self._recent_timestamps, self._peek_timestamps()
        if not recent:
            return min(following[:MAX_REORDER_DEPTH], default=0) - self._estimate_period(following)
        neighbors = sorted([*recent, *(other for other in following if other >= min(recent))])
        period, previous_index = self._estimate_period(neighbors), len(recent) - 1
        search_radius = MAX_REORDER_DEPTH // 2 if self._has_b_frames else 0
        vacancies = (
            index
            for index, (earlier, later) in enumerate(pairwise(neighbors))
            if abs(index - previous_index) <= search_radius and later - earlier >= _MIN_VACANCY_PERIODS * period
        )
        default_index = len(neighbors) - 1 if len(following) <= search_radius else previous_index
        index = min(vacancies, key=lambda index: abs(index - previous_index), default=default_index)
        if index + 1 < len(neighbors):
            period = min(period, (neighbors[index + 1] - neighbors[index]) // 2)
        return neighbors[index] + period

    def _estimate_period(self, timestamps: Iterable[int]) -> int:
        intervals = [later - earlier for earlier, later in pairwise(sorted(set(timestamps)))]
        return median_low(intervals or [self._nominal_period])


class TimestampQueue:
    """The timestamps of the packets that have entered a decoder and have not yet been assigned to an image.

    An image normally keeps its own timestamp. For `jump_ticks` after an estimated timestamp or one that is out of
    order, and always if `is_unordered` is set, images take the timestamps in ascending order instead.
    """

    def __init__(self, jump_ticks: float, is_unordered: bool) -> None:
        self._heap: list[int] = []
        self._jump_ticks, self._is_unordered = jump_ticks, is_unordered
        self._unordered_until = -math.inf
        self._previous_timestamp: int | None = None

    def push(self, timestamp: int, is_estimated: bool) -> None:
        heapq.heappush(self._heap, timestamp)
        if is_estimated:
            self._extend_unordered_range(timestamp)

    def _extend_unordered_range(self, timestamp: int) -> None:
        self._unordered_until = max(self._unordered_until, timestamp + self._jump_ticks)

    def pop(self, timestamp: int | None, next_timestamp: int | None) -> tuple[int | None, int]:
        """Take the `pts` of an image and of the next one. Return the image's timestamp and the number of popped ones.

        That number exceeds 1 if earlier packets decoded to no image.
        """
        heap, previous_timestamp = self._heap, self._previous_timestamp
        if heap and previous_timestamp is not None and heap[0] < previous_timestamp:
            self._extend_unordered_range(previous_timestamp)
        if timestamp is not None and next_timestamp is not None and next_timestamp < timestamp:
            self._extend_unordered_range(timestamp)
            timestamp = next_timestamp
        # Before the first image, the heap can hold the timestamps of packets that precede the first keyframe.
        if heap and (self._is_unordered or (previous_timestamp is not None and heap[0] <= self._unordered_until)):
            self._previous_timestamp = heapq.heappop(heap)
            return self._previous_timestamp, 1
        if timestamp is None:
            return None, 0
        popped_count = 0
        while heap and heap[0] <= timestamp:
            popped_count += 1
            if heapq.heappop(heap) == next_timestamp:  # an equal timestamp belongs to the next image
                break
        self._previous_timestamp = timestamp
        return timestamp, popped_count
