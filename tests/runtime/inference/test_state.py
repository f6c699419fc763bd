import time

import numpy as np
from pictures import DEMO_CLIP, read_video_frames
from video_files import write_video

from mmedge.runtime import Model, Site, watch
from mmedge.video.reader import VideoFile


def test_concurrent_steps_match_sequential_steps(tmp_path, monkeypatch):
    # The full frame rate, half of it, irregular intervals, and a gap that resets the stream.
    timestamps = [*range(12), 14, 16, 18, 20, 21, 24, 25, 26, 200, 201, 202, 203]
    path = write_video(tmp_path / "a.mkv", read_video_frames(DEMO_CLIP, 24), timestamps=timestamps)
    model = Model.load(workers=2)
    stream = model.stream()
    with VideoFile(path) as video:
        detections = [stream.push(frame.to_rgb(), frame.time) for frame in video]
    expected = [frame_detections.confidences.astype(float).round(4).tolist() for frame_detections in detections]

    run_graph = model.executor.run
    delays = iter(np.random.default_rng(0).choice([0, 0.03], 200))

    def run_after_delay(*arguments):
        time.sleep(next(delays))
        return run_graph(*arguments)

    monkeypatch.setattr(model.executor, "run", run_after_delay)
    results = []
    watch(path, model=model, site=Site(smoothing=0, threshold=0), on_result=results.append)
    assert [[person["score"] for person in result["people"]] for result in results] == expected
