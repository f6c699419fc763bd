"""Decoding and timing of live streams."""

import io
import time

import av
import numpy as np
from live_sources import CAMERA_ENCODING, LONG_TIMEOUTS, collect_results, strip_source_names, watch_cameras
from loopback import wait_until
from PIL import Image
from video_files import write_video

from mmedge.core.boxes import compute_iou
from mmedge.video.resize import resize_image

TS_HEADER_BYTES = 3 * 188


def test_decoder_handles_missing_first_keyframe_and_resolution_change(
    camera_model, demo_images, camera_streams, camera_server, tmp_path
):
    large_images = [resize_image(image, (768, 576)) for image in demo_images[30:60]]
    large_path = write_video(tmp_path / "a.ts", large_images, **CAMERA_ENCODING)
    with av.open(camera_streams[0]) as container:
        offset = list(container.demux())[4].pos
    data = camera_streams[0].read_bytes()
    cameras = dict(a=camera_server.add_camera(lambda: [data[:TS_HEADER_BYTES], data[offset:], large_path.read_bytes()]))
    with watch_cameras(camera_model, cameras, serve_metrics=True, **LONG_TIMEOUTS) as (results, _, get_metric):
        wait_until(lambda: len(results["a"]) >= 45)
        assert get_metric("frames_damaged_total", "a") > 0
    assert collect_results(camera_model, camera_streams[1])[20]["people"]
    file_records = collect_results(camera_model, large_path)[20:]
    expected_boxes = np.array([person["box"] for record in file_records for person in record["people"]])
    people = results["a"][-1]["people"]
    assert people and compute_iou(np.array(people[0]["box"]), expected_boxes).max() > 0.7


def test_decoder_applies_display_rotation(camera_model, demo_images, camera_server, tmp_path):
    rotated_images = [np.rot90(image, -1) for image in demo_images[:30]]
    path = write_video(tmp_path / "a.mp4", rotated_images, rotation=90, **CAMERA_ENCODING)
    buffer = io.BytesIO()
    with av.open(path) as source, av.open(buffer, "w", "mp4", {"movflags": "empty_moov+frag_every_frame"}) as output:
        stream = output.add_stream_from_template(source.streams.video[0])
        for packet in filter(lambda packet: packet.size, source.demux()):
            packet.stream = stream
            output.mux(packet)
    cameras = dict(a=camera_server.add_camera(lambda: [buffer.getvalue()]))
    with watch_cameras(camera_model, cameras, **LONG_TIMEOUTS) as (results, _, _):
        wait_until(lambda: len(results["a"]) >= 10)
    assert strip_source_names(results["a"][:10]) == strip_source_names(collect_results(camera_model, path)[:10])
    assert max(person["box"][2] for record in results["a"] for person in record["people"]) > 288


def test_decoder_uses_arrival_times_for_motion_jpeg(camera_model, demo_images, camera_server):
    def generate_parts():
        for image in demo_images[:40]:
            Image.fromarray(image).save(buffer := io.BytesIO(), "JPEG")
            jpeg = buffer.getvalue()
            yield b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n" % (len(jpeg), jpeg)
            time.sleep(0.2)

    url = camera_server.add_camera(
        generate_parts, headers={"Content-Type": "multipart/x-mixed-replace; boundary=frame"}
    )
    with watch_cameras(camera_model, dict(a=url), **LONG_TIMEOUTS) as (results, _, _):
        wait_until(lambda: len(results["a"]) >= 8)
    assert np.median(np.diff([record["time"] for record in results["a"]])) > 0.15  # FFmpeg's 25 fps would give 0.04
