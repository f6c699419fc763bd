"""Detection of truncated files, by comparing the duration in the header with the packets that could be read."""

import math

import av
from av.container import InputContainer

# Formats whose duration is stored in the file. For the others, FFmpeg estimates it from the bytes that are present.
_FORMATS_WITH_DURATION = {"matroska", "mov", "avi", "flv", "mxf", "hls"}
_TOLERANCE_FRAMES = 2.5  # writers differ in whether they count the last frame and the decoder's delay
_MIN_TOLERANCE_SECONDS = 0.1


class DurationCheck:
    """Pass every packet of `streams` to `record_packet`, before its timestamp is modified."""

    def __init__(self, container: InputContainer, stream: av.VideoStream, fps: float) -> None:
        self._frame_seconds = 1 / fps
        self._read_end_time = -math.inf
        self._is_last_packet_complete = True
        self._format_name = format_name = container.format.name.partition(",")[0]
        self.streams: list[av.stream.Stream] = [stream]
        self._stated_end_time: float | None = None
        if format_name not in _FORMATS_WITH_DURATION or not stream.time_base:
            return
        if format_name == "avi":  # FFmpeg scales `duration` to the size of a truncated file
            self._stated_end_time = float(stream.frames * stream.time_base)
        elif format_name in ("mov", "mxf") and stream.duration:
            self._stated_end_time = float(((stream.start_time or 0) + stream.duration) * stream.time_base)
        elif container.duration:  # of the longest stream, which can be audio or subtitles
            self.streams = list(container.streams)
            self._stated_end_time = container.duration / av.time_base

    def record_packet(self, packet: av.Packet) -> None:
        self._is_last_packet_complete = not packet.is_corrupt
        timestamp = packet.dts if packet.pts is None else packet.pts
        if timestamp is not None and (time_base := packet.time_base):
            end_time = (timestamp + (packet.duration or 0)) * time_base.numerator / time_base.denominator
            self._read_end_time = max(self._read_end_time, end_time)

    def compute_missing_seconds(self) -> float:
        """Return the stated duration that follows the last recorded packet, or 0 if that is within the tolerance."""
        if self._stated_end_time is None:
            return 0.0
        if self._format_name == "flv" and self._is_last_packet_complete:  # FFmpeg hides a stray that the header counts
            return 0.0
        missing_seconds = self._stated_end_time - max(self._read_end_time, 0)
        tolerance = max(_TOLERANCE_FRAMES * self._frame_seconds, _MIN_TOLERANCE_SECONDS)
        return missing_seconds if missing_seconds > tolerance else 0.0
