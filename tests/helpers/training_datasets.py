"""Writes small datasets for the tests of the dataset classes and of training."""

from video_files import write_numbered_video, write_video


def write_box_dataset(root, labelled_frames, *, fps=30, images=None):
    """Write one video, by default of 40 numbered frames. The box of frame n starts at x = n % 40."""
    video_path = root / "videos/a.mp4"
    if images is None:
        write_numbered_video(video_path, 40, fps=fps)
    else:
        write_video(video_path, images, fps=fps)
    rows = [f"a.mp4,{frame},{frame % 40},4,60,44,{'abc'[index % 3]},0" for index, frame in enumerate(labelled_frames)]
    (root / "boxes.csv").write_text("\n".join(["video,frame,x1,y1,x2,y2,action,person", *rows]))
    for split in ("train", "test"):
        (root / f"{split}.txt").write_text("a.mp4\n")
    return root


def write_class_directories(root):
    """Write UCF101's layout: a directory per action, and split lists with and without class numbers."""
    for name, frame_count in {"Wave/a b.mp4": 70, "Wave/c.mp4": 1, "clap/d.mp4": 20}.items():
        write_numbered_video(root / "videos" / name, frame_count)
    (root / "annotations").mkdir()
    (root / "annotations/trainlist01.txt").write_bytes(b"Wave/a b.mp4 2\r\nWave/c.mp4 2\r\n\r\nclap\\d.mp4 1\r\n")
    (root / "annotations/testlist01.txt").write_text("Wave/a b.mp4\nWave/c.mp4\nclap/d.mp4\n")
    return root
