"""Video files whose frames encode their own index."""

from fractions import Fraction

import av
import numpy as np


def make_numbered_image(number, size=(64, 48)):
    """Return an image whose black and white stripes encode `number` in binary, and survive compression."""
    bits = (number >> np.arange(8)) & 1
    return np.broadcast_to(bits.repeat(size[0] // 8)[None, :, None] * 255, (size[1], size[0], 3)).astype(np.uint8)


def decode_frame_number(image):
    stripe_width = image.shape[1] // 8
    return int(((image[image.shape[0] // 2, stripe_width // 2 :: stripe_width, 1] > 127) << np.arange(8)).sum())


def write_video(
    path,
    images,
    *,
    fps=30,
    codec="libx264",
    timestamps=None,
    options=None,
    rotation=0,
    is_mirrored=False,
    sample_aspect_ratio=None,
):
    """Encode `images` to `path`. `timestamps` are in frame periods, and can have gaps."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, fps, options)
        stream.codec_context.height, stream.codec_context.width = images[0].shape[:2]
        if rotation or is_mirrored:
            stream.set_display_rotation(rotation, hflip=is_mirrored)
        if sample_aspect_ratio:
            stream.codec_context.sample_aspect_ratio = sample_aspect_ratio
        for image, timestamp in zip(images, timestamps or range(len(images)), strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "rgb24")
            frame.pts, frame.time_base = timestamp, Fraction(1, fps)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def write_numbered_video(path, frame_count, **options):
    return write_video(path, [make_numbered_image(number) for number in range(frame_count)], **options)


def write_video_without_first_keyframe(directory):
    """Write a video of 30 numbered frames, of which frame 10 is the first that can be decoded."""
    options = dict(g="10", bf="0", sc_threshold="0")
    content = write_numbered_video(directory / "whole.ts", 30, options=options).read_bytes()
    (directory / "cut.ts").write_bytes(content[: 188 * 3] + content[188 * 10 :])
    return directory / "cut.ts"


def shift_timestamps(source, path, shifts):
    """Copy the video `source` to `path`. `shifts` maps a packet's index to the seconds that are added to its `pts`."""
    with av.open(str(source)) as input_container, av.open(str(path), "w") as output_container:
        stream = output_container.add_stream_from_template(input_container.streams.video[0])
        for index, packet in enumerate(packet for packet in input_container.demux(video=0) if packet.size):
            packet.pts += round(shifts.get(index, 0) / packet.time_base)
            packet.stream = stream
            output_container.mux(packet)
    return path


def shift_transport_stream_timestamps(path, shifts):
    """Add `shifts` to the timestamps in the PES headers of `path`. Unlike a muxer, this accepts negative values."""
    content = bytearray(path.read_bytes())
    with av.open(str(path)) as container:
        positions = [packet.pos for packet in container.demux(video=0) if packet.size]
    for index, seconds in shifts.items():
        header = content.index(b"\0\0\1\xe0", positions[index])
        has_dts = content[header + 7] & 0x40
        for offset in (header + 9, header + 14) if has_dts else (header + 9,):
            field = int.from_bytes(content[offset : offset + 5])
            ticks = (field >> 33 & 7) << 30 | (field >> 17 & 0x7FFF) << 15 | field >> 1 & 0x7FFF
            ticks = (ticks + round(seconds * 90_000)) % 2**33
            field = field & 0xF100010001 | ticks >> 30 << 33 | (ticks >> 15 & 0x7FFF) << 17 | (ticks & 0x7FFF) << 1
            content[offset : offset + 5] = field.to_bytes(5)
    path.write_bytes(content)
    return path
