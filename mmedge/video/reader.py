"""Video file decoding. Training and the runtime share it, so both assign the same frame numbers and times.

Frame n is the n-th frame that the container lists, in display order, from 0. A frame that fails to decode keeps its
number, so corruption never shifts later frames relative to their labels. Time is in seconds from the first frame, and
never decreases.
"""

import math
from bisect import bisect_right
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, dropwhile, islice, pairwise
from pathlib import Path
from typing import Self

import av
import numpy as np
from av.container import InputContainer

from mmedge.utils.errors import MMEdgeError
from mmedge.utils.file_signature import get_file_signature
from mmedge.video.duration import DurationCheck
from mmedge.video.frame import (
    DECODER_OPTIONS,
    FALLBACK_FPS,
    Frame,
    ReformatterCache,
    decode_packet,
    get_sample_aspect_ratio,
)
from mmedge.video.timestamps import MAX_REORDER_DEPTH, TimestampQueue, TimestampRepairer

_MAX_REPEAT_PACKET_BYTES = 16
_MPEG_TIMESTAMP_MODULUS = 2**33


class VideoFile:
    """The first video stream of a file. `fps` determines the frame times of a file without timestamps.

    `multithreaded` decodes several frames at once, which is faster only while the other cores are idle.
    """

    def __init__(self, path: Path, fps: float | None = None, *, multithreaded: bool = False) -> None:
        self.path, self._multithreaded = path, multithreaded
        self._needs_flush = False
        self.corrupt_packet_count = 0  # packets that failed to decode
        self.missing_seconds = 0.0  # after iteration: the part of the stated duration that could not be read
        self._repairer: TimestampRepairer | None = None
        self._reformatters = ReformatterCache()
        self._open_video_stream()
        self._header_fps = float(self._stream.guessed_rate or self._stream.average_rate or FALLBACK_FPS)
        self.fps = fps or self._header_fps
        self._seconds_per_tick = float(self._stream.time_base or 0)
        self._start_timestamp = self._stream.start_time
        self.stored_aspect_ratio = get_sample_aspect_ratio(self._stream)
        # AVI timestamps H.264 packets in decode order, which differs from display order if there are B-frames.
        decoder = self._stream.codec_context
        self._has_b_frames = decoder.has_b_frames
        self._has_decode_order_timestamps = (
            self._container.format.name == "avi" and decoder.name in ("h264", "hevc") and self._has_b_frames
        )
        # An MPEG program stream timestamps only some frames, and after a seek a timestamp can apply to the wrong frame.
        self._is_seekable = (
            self._start_timestamp is not None
            and not self._has_decode_order_timestamps
            and self._container.format.name != "mpeg"
        )

    def _open_container(self) -> InputContainer:
        return av.open(f"file:{self.path}")

    def _open_video_stream(self) -> None:
        try:
            self._container = self._open_container()
        except av.FFmpegError as error:  # the exception's message could contain a password
            raise MMEdgeError(f"Cannot read the video {self.path}: {error.strerror}.") from None
        streams = self._container.streams.video
        if not streams or streams[0].codec_context is None:
            self.close()
            raise MMEdgeError(f"{self.path} contains no decodable video stream.")
        self._stream = streams[0]
        self._stream.codec_context.options = dict(DECODER_OPTIONS)
        if self._multithreaded:
            self._stream.codec_context.thread_type = "AUTO"
        self._is_at_start = True

    def close(self) -> None:
        if self._needs_flush:  # PyAV frees a decoder while holding the GIL, which its threads may be waiting for
            self._needs_flush = False
            decode_packet(self._stream.codec_context, None)
        self._container.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def header_frame_count(self) -> int | None:
        """The frame count in the header, which can be wrong."""
        return self._stream.frames or None

    @property
    def header_duration(self) -> float | None:
        if self._stream.duration:
            return self._stream.duration * self._seconds_per_tick
        return self._container.duration / av.time_base if self._container.duration else None

    def read_frame_times(self) -> np.ndarray:
        """Return the time of every frame. This reads the whole file but decodes nothing."""
        timestamps = [packet.pts for packet in self._read_packets_from_start() if _is_displayed_packet(packet)]
        valid_timestamps = [timestamp for timestamp in timestamps if timestamp is not None]
        if self._start_timestamp is None or len(valid_timestamps) < len(timestamps):
            return np.arange(len(timestamps)) / self.fps
        origin = self._get_start_timestamp(min(valid_timestamps, default=0))
        return (np.sort(valid_timestamps) - origin) * self._seconds_per_tick

    def has_repeat_packets(self) -> bool:
        """Return whether some packets may only repeat the previous frame. In MPEG-4 part 2 they decode to no frame."""
        packets = self._read_packets_from_start()
        is_mpeg4 = self._stream.codec_context.name == "mpeg4"
        return is_mpeg4 and any(packet.size <= _MAX_REPEAT_PACKET_BYTES for packet in packets)

    def __iter__(self) -> Iterator[Frame]:
        """Yield all frames in order. Raise if no frame can be decoded."""
        frames = self._decode_frames(self._read_packets_from_start())
        if (first_frame := next(frames, None)) is None:
            raise MMEdgeError(f"No frame of {self.path} could be decoded.")
        yield first_frame
        yield from frames

    def read_frames_from(self, time: float) -> Iterator[Frame]:
        """Yield frames in order, starting at or before `time`. After a seek, `Frame.number` is not valid."""
        if self._is_seekable and time > 0:
            for packets in self._seek_packets(time):
                frames = self._decode_frames(packets)
                first_frame = next(frames, None)
                if first_frame is not None and first_frame.time <= time and first_frame.image.key_frame:
                    yield first_frame
                    yield from frames
                    return
        yield from self

    def _seek_packets(self, time: float) -> Iterator[Iterator[av.Packet]]:
        """Yield the packets from successively earlier positions that could be the keyframe before `time`."""
        if self._is_at_start:
            self._read_packets_from_start()  # validates `_start_timestamp`
        target = (self._start_timestamp or 0) + int(time / self._seconds_per_tick)
        # A transport stream has no index. FFmpeg bisects its timestamps, which fails unless they ascend.
        if self._container.format.name == "mpegts" and isinstance(self.path, Path):
            keyframe_timestamps = _list_repaired_keyframes(self.path, get_file_signature(self.path))
            if keyframe_timestamps is not None:
                if index := bisect_right(keyframe_timestamps, target):
                    packets = self._read_packets_from_start()
                    yield dropwhile(lambda packet: packet.pts != keyframe_timestamps[index - 1], packets)
                return
        margin_seconds = 0.0
        while time - margin_seconds > 0:
            try:
                self._container.seek(target - math.ceil(margin_seconds / self._seconds_per_tick), stream=self._stream)
            except av.FFmpegError:
                return
            yield self._read_packets()
            margin_seconds = 2 * margin_seconds + 1  # some containers seek to after the target, or between keyframes

    def _read_packets_from_start(self) -> Iterator[av.Packet]:
        if not self._is_at_start:  # reopening works on files that cannot seek
            self.close()
            self._open_video_stream()
        self._is_at_start = False
        packets = self._read_packets()
        if self._repairer is None or self._start_timestamp is None:
            return packets
        first_packets = list(islice(packets, MAX_REORDER_DEPTH + 1))
        timestamps = [packet.pts for packet in first_packets if _is_displayed_packet(packet) and packet.pts is not None]
        if timestamps and abs(min(timestamps) - self._start_timestamp) > self._repairer.jump_ticks:
            self._start_timestamp = min(timestamps)  # FFmpeg took the start from a stray timestamp
        return chain(first_packets, packets)

    def _get_start_timestamp(self, first_timestamp: int) -> int:
        if self._has_decode_order_timestamps or self._start_timestamp is None:
            return first_timestamp
        return self._start_timestamp

    def _read_packets(self) -> Iterator[av.Packet]:
        """Return the packets from the current position, with their timestamps repaired."""
        packets = self._demux_packets()
        if self._start_timestamp is None or self._container.format.name == "avi":  # AVI stores no timestamps
            return packets
        modulus = _MPEG_TIMESTAMP_MODULUS if self._container.format.name in ("mpegts", "mpeg") else None
        self._repairer = TimestampRepairer(self._header_fps, self._seconds_per_tick, self._has_b_frames, modulus)
        return self._repairer.repair_packets(packets)

    def _demux_packets(self) -> Iterator[av.Packet]:
        duration_check = DurationCheck(self._container, self._stream, self._header_fps)
        try:
            for packet in self._container.demux(*duration_check.streams):
                if packet.size:
                    duration_check.record_packet(packet)
                    if packet.stream_index == self._stream.index:
                        yield packet
        except av.FFmpegError:  # a truncated file ends here
            self.corrupt_packet_count += 1
        self.missing_seconds = duration_check.compute_missing_seconds()

    def _decode_images(
        self, packets: Iterator[av.Packet], pending_timestamps: TimestampQueue
    ) -> Iterator[av.VideoFrame]:
        """Decode `packets`, pushing the timestamp of each onto `pending_timestamps`."""
        for packet in packets:
            if _is_displayed_packet(packet) and packet.pts is not None:
                is_estimated = self._repairer is not None and packet.pts in self._repairer.estimated_timestamps
                pending_timestamps.push(packet.pts, is_estimated)
            yield from self._decode_packet(packet)
        yield from self._decode_packet(None)

    def _decode_packet(self, packet: av.Packet | None) -> list[av.VideoFrame]:
        self._needs_flush = self._multithreaded
        images, corrupt_count = decode_packet(self._stream.codec_context, packet)
        self.corrupt_packet_count += corrupt_count
        return images

    def _decode_frames(self, packets: Iterator[av.Packet]) -> Iterator[Frame]:
        jump_ticks = self._repairer.jump_ticks if self._repairer else 0
        pending_timestamps = TimestampQueue(jump_ticks, self._has_decode_order_timestamps)
        number, time, origin = -1, -1 / self.fps, None
        for image, next_image in pairwise(chain(self._decode_images(packets, pending_timestamps), [None])):
            assert image is not None
            timestamp, consumed_count = pending_timestamps.pop(image.pts, next_image.pts if next_image else None)
            if number < 0:  # a file can start between keyframes
                self.corrupt_packet_count = max(self.corrupt_packet_count, consumed_count - 1)
            if timestamp is None or self._start_timestamp is None:
                time += 1 / self.fps
            else:
                origin = self._get_start_timestamp(timestamp) if origin is None else origin
                time = max((timestamp - origin) * self._seconds_per_tick, time if number >= 0 else -math.inf)
            number += max(consumed_count, 1)
            yield Frame(number, time, image, self._reformatters, self.stored_aspect_ratio)


@lru_cache(maxsize=4096)
def _list_repaired_keyframes(path: Path, file_signature: object) -> list[int] | None:
    """Return the timestamps of the keyframes of `path`, or None if no timestamp in it needs repair."""
    with VideoFile(path) as video:
        packets = video._read_packets_from_start()
        timestamps = sorted(packet.pts for packet in packets if packet.is_keyframe and packet.pts is not None)
        return timestamps if video._repairer and video._repairer.has_repaired else None


def _is_displayed_packet(packet: av.Packet) -> bool:
    return not packet.is_discard  # an edit list marks hidden frames as discarded
