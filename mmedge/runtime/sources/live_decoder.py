"""Decodes a live source. Frame indices and times keep increasing across dropped frames and reconnections."""

from typing import NamedTuple

import av

from mmedge.runtime.sources.packet_reader import Connection, PacketBatch, QueuedPacket
from mmedge.runtime.sources.status import SourceStatus
from mmedge.video.frame import Frame, ReformatterCache, decode_packet, get_sample_aspect_ratio

# A timestamp interval that exceeds the arrival interval by this much is a discontinuity.
_MAX_DRIFT_SECONDS = 10


class _FrameTimes(NamedTuple):
    time: float  # seconds since the first frame
    timestamp: float | None  # seconds
    arrival_time: float


class LiveDecoder:
    def __init__(self, status: SourceStatus) -> None:
        self._status = status
        self._reformatters = ReformatterCache()
        self._connection: Connection | None = None
        self._frame_index = -1
        self._is_synchronized = False  # a connection may begin between keyframes
        self._previous_times: _FrameTimes | None = None

    def decode_latest_frame(self, batch: PacketBatch) -> tuple[Frame | None, int]:
        """Return the last frame in `batch`, and the number of frames dropped before it."""
        frame, dropped_count = None, batch.skipped_count
        self._frame_index += batch.skipped_count
        for queued in batch.packets:
            if queued.connection is not self._connection:
                self._connection, self._is_synchronized = queued.connection, False
                if self._previous_times:  # timestamps restart on each connection
                    self._previous_times = self._previous_times._replace(timestamp=None)
            images, corrupt_count = decode_packet(queued.connection.decoder, queued.packet)
            self._is_synchronized = self._is_synchronized or queued.packet.is_keyframe or bool(images)
            self._status.corrupt_packet_count += corrupt_count if self._is_synchronized else 1
            for image in images:
                self._frame_index += 1
                dropped_count += frame is not None
                time = self._compute_frame_time(image, queued)
                aspect_ratio = get_sample_aspect_ratio(queued.connection.decoder)
                frame = Frame(self._frame_index, time, image, self._reformatters, aspect_ratio)
        return frame, dropped_count

    def _compute_frame_time(self, image: av.VideoFrame, queued: QueuedPacket) -> float:
        """Return the seconds since the first frame, from timestamps if they are valid and else from arrival times."""
        time_base = queued.connection.time_base
        timestamp = image.pts * time_base if time_base and image.pts is not None else None
        time = 0.0
        if previous := self._previous_times:
            interval = queued.arrival_time - previous.arrival_time
            if timestamp is not None and previous.timestamp is not None:
                timestamp_interval = timestamp - previous.timestamp
                if 0 < timestamp_interval < interval + _MAX_DRIFT_SECONDS:
                    interval = timestamp_interval
            time = previous.time + interval
        self._previous_times = _FrameTimes(time, timestamp, queued.arrival_time)
        return time
