"""Reads a live source's packets on a dedicated thread, and reconnects after a timeout or a disconnection."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import av
from av.container import InputContainer
from tenacity import RetryCallState, Retrying, retry_if_exception_type, sleep_using_event

from mmedge.runtime.sources.segmented import SEGMENTED_FORMATS, SegmentPacer
from mmedge.video.frame import DECODER_OPTIONS, FALLBACK_FPS
from mmedge.video.network import StreamConfig, open_stream
from mmedge.video.relay.base import AuthenticationError, StreamError

_RETRY_SECONDS = 0.5
_UNAUTHORIZED_RETRY_SECONDS = 30  # cameras lock an account after a few consecutive failed logins
_MAX_QUEUED_BYTES = 2**25
_MAX_QUEUED_PACKETS = 1000
_FORMATS_WITHOUT_TIMESTAMPS = {"mpjpeg", "mjpeg", "h264", "hevc", "jpeg_pipe"}  # FFmpeg assumes 25 fps for these


@dataclass(frozen=True, eq=False)
class Connection:
    decoder: av.VideoCodecContext
    time_base: float | None  # seconds per timestamp unit; None if the stream has no valid timestamps
    fps: float


class QueuedPacket(NamedTuple):
    connection: Connection
    packet: av.Packet
    arrival_time: float  # time.monotonic()


@dataclass
class PacketBatch:
    packets: list[QueuedPacket] = field(default_factory=list)
    skipped_count: int = 0  # packets discarded before `packets`
    disconnect_reason: str | None = None  # set if the connection was lost before `packets`


def _get_retry_delay(state: RetryCallState) -> float:
    is_unauthorized = state.outcome is not None and isinstance(state.outcome.exception(), AuthenticationError)
    return _UNAUTHORIZED_RETRY_SECONDS if is_unauthorized else _RETRY_SECONDS


class PacketReader:
    """Keeps a bounded queue of encoded packets, and calls `on_pending` after each packet and each disconnection."""

    def __init__(self, config: StreamConfig, max_lag: float, on_pending: Callable[[], None]) -> None:
        self._config, self._max_lag, self._on_pending = config, max_lag, on_pending
        self._pacer = SegmentPacer()
        self._lock = threading.Lock()
        self._queue: deque[QueuedPacket] = deque()
        self._queued_bytes = 0
        self._skipped_count = 0
        self._needs_keyframe = False
        self._disconnect_reason: str | None = None
        self._count_before_disconnect = 0  # queued packets that arrived before the disconnection

    def read_packets(self, stop: threading.Event) -> bool:
        """Queue packets until `stop` is set. Return True immediately if the URL serves a file, not a live stream."""
        retrying = Retrying(
            retry=retry_if_exception_type(StreamError), wait=_get_retry_delay, sleep=sleep_using_event(stop)
        )
        return retrying(self._read_connection, stop)

    def _read_connection(self, stop: threading.Event) -> bool:
        """Connect once. Return as `read_packets` does, or report the disconnection and raise `StreamError`."""
        if stop.is_set():
            return False
        try:
            with open_stream(self._config, rewind=not self._pacer.has_history) as (container, is_complete_file):
                if is_complete_file:
                    return True
                reason = self._receive_packets(container, stop)
            raise StreamError(reason)
        except StreamError as error:
            with self._lock:
                self._disconnect_reason = str(error)
                self._count_before_disconnect = len(self._queue)
                self._needs_keyframe = False
            self._on_pending()
            raise

    def _receive_packets(self, container: InputContainer, stop: threading.Event) -> str:
        """Queue the video packets of `container` until it ends or `stop` is set. Return the disconnect reason."""
        if not container.streams.video or (decoder := (stream := container.streams.video[0]).codec_context) is None:
            return "no decodable video stream"
        decoder.thread_count = 1  # cameras are already decoded in parallel
        decoder.options = dict(DECODER_OPTIONS)
        has_timestamps = container.format.name not in _FORMATS_WITHOUT_TIMESTAMPS
        time_base = float(stream.time_base) if has_timestamps and stream.time_base else None
        connection = Connection(decoder, time_base, float(stream.guessed_rate or FALLBACK_FPS))
        packets = self._demux_video_packets(container, stream.index, stop)
        if container.format.name in SEGMENTED_FORMATS:
            packets = self._pacer.pace_packets(packets, stop, can_repeat=container.format.name == "hls")
        for packet in packets:
            self._enqueue_packet(QueuedPacket(connection, packet, time.monotonic()))
            self._on_pending()
        return "the stream ended"

    def _demux_video_packets(self, container: InputContainer, index: int, stop: threading.Event) -> Iterator[av.Packet]:
        first_other_time = None  # when the first packet of another stream arrived after the latest video packet
        for packet in container.demux():
            if stop.is_set():
                break
            if packet.size and packet.stream_index == index:
                first_other_time = None
                yield packet
            elif first_other_time is None:
                first_other_time = time.monotonic()
            elif time.monotonic() - first_other_time > (container.read_timeout or self._config.timeout):
                raise StreamError("the stream has audio but no video packets")

    def _enqueue_packet(self, queued: QueuedPacket) -> None:
        packet = queued.packet
        with self._lock:
            is_full = self._queued_bytes > _MAX_QUEUED_BYTES or len(self._queue) > _MAX_QUEUED_PACKETS
            # Decoding from a keyframe does not depend on earlier packets.
            if is_full or (packet.is_keyframe and self._is_lagging()):
                self._discard_packets()
                self._needs_keyframe = True
            self._needs_keyframe = self._needs_keyframe and not packet.is_keyframe
            if self._needs_keyframe:
                self._skipped_count += 1
            else:
                self._queue.append(queued)
                self._queued_bytes += packet.size

    def _is_lagging(self) -> bool:
        return bool(self._queue) and time.monotonic() - self._queue[0].arrival_time > self._max_lag

    def _discard_packets(self) -> None:
        self._skipped_count += len(self._queue)
        self._queue.clear()
        self._queued_bytes = self._count_before_disconnect = 0

    def dequeue_batch(self) -> PacketBatch:
        """Return the oldest packet or, if it has been queued for longer than `max_lag`, all packets."""
        with self._lock:
            packet_count = len(self._queue) if self._is_lagging() else min(len(self._queue), 1)
            batch = PacketBatch(skipped_count=self._skipped_count)
            if self._count_before_disconnect:
                packet_count = min(packet_count, self._count_before_disconnect)
                self._count_before_disconnect -= packet_count
            else:
                batch.disconnect_reason, self._disconnect_reason = self._disconnect_reason, None
            batch.packets = [self._queue.popleft() for _ in range(packet_count)]
            self._queued_bytes -= sum(queued.packet.size for queued in batch.packets)
            self._skipped_count = 0
        return batch

    @property
    def has_pending_packets(self) -> bool:
        return bool(self._queue or self._disconnect_reason)
