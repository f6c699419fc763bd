"""Pacing and deduplication for streams that arrive a segment at a time: HLS and fragmented MP4."""

import threading
import time
import zlib
from collections import deque
from collections.abc import Iterator

import av

SEGMENTED_FORMATS = {"hls", "mov,mp4,m4a,3gp,3g2,mj2"}
_PLAYBACK_SPEED = 1.1  # above 1, so that a backlog shrinks
_MAX_INTERVAL_SECONDS = 1  # a longer interval between timestamps is a gap or a discontinuity
_HISTORY_PACKET_COUNT = 5000  # exceeds the three segments at which FFmpeg joins a playlist


class SegmentPacer:
    """Releases packets at the rate of their timestamps, since a whole segment at once would exceed `max_lag`."""

    def __init__(self) -> None:
        self._history: deque[tuple[int | None, int]] = deque(maxlen=_HISTORY_PACKET_COUNT)  # (pts, checksum)

    @property
    def has_history(self) -> bool:
        return bool(self._history)

    def pace_packets(
        self, packets: Iterator[av.Packet], stop: threading.Event, can_repeat: bool
    ) -> Iterator[av.Packet]:
        """Yield each of one connection's `packets` when it is due.

        With `can_repeat`, skip leading packets that were already yielded: a playlist is rejoined some segments back.
        """
        repeated_keys = set(self._history if can_repeat else ())
        due_time, previous_timestamp = 0.0, None
        for packet in packets:
            if (key := (packet.pts, zlib.crc32(packet))) in repeated_keys:
                continue
            repeated_keys.clear()
            self._history.append(key)
            if (ticks := packet.pts if packet.dts is None else packet.dts) is not None and packet.time_base:
                timestamp = float(ticks * packet.time_base)
                interval = 0 if previous_timestamp is None else timestamp - previous_timestamp
                now = time.monotonic()
                due_time = max(due_time + min(interval, _MAX_INTERVAL_SECONDS) / _PLAYBACK_SPEED, now)
                previous_timestamp = timestamp
                if stop.wait(due_time - now):
                    return
            yield packet
