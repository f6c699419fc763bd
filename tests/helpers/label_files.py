"""Writers of one set of tracks in each supported label format.

Each of LABEL_WRITERS writes into a directory, and returns the arguments for `mmedge data import`.
"""

import json
import shutil
import zipfile
from typing import NamedTuple
from xml.sax.saxutils import escape, quoteattr

import numpy as np
from scipy.io import savemat

WIDTH, HEIGHT, FPS, FRAME_COUNT = 64, 48, 25, 40
SAMPLE_BOX = (8, 6, 24, 30)
BOXES_CSV_HEADER = "video,frame,x1,y1,x2,y2,action,person\n"
CSV_DIALECT_TRANSFORMS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "tabs": lambda text: text.replace(",", "\t"),
    "semicolons": lambda text: text.replace(",", ";"),
    "spaces": lambda text: text.replace(",", ", "),
    "quotes": lambda text: "".join('"' + line.replace(",", '","') + '"\n' for line in text.splitlines()),
    "empty rows": lambda text: text.replace("\n", "\n\n,,,\n"),
    "title": lambda text: "Labels of May\n" + text,
}


class Track(NamedTuple):
    """A person who starts at `box` in `first_frame`, and moves by `speed` pixels per frame until `last_frame`."""

    video: str
    first_frame: int
    last_frame: int
    box: tuple
    speed: float
    actions: tuple

    @property
    def frames(self):
        return range(self.first_frame, self.last_frame + 1)

    def get_box(self, frame):
        return tuple(coordinate + self.speed * (frame - self.first_frame) for coordinate in self.box)


SAMPLE_TRACKS = [
    Track("a.mp4", 2, 9, (4, 6, 20, 30), 0.5, ("carry", "walk")),
    Track("a.mp4", 5, FRAME_COUNT - 1, (30, 2, 50, 28), 0.25, ("walk",)),
    Track("b.mp4", 0, 0, (1, 1, 63, 47), 0, ("fall",)),
]


def group_by_video(tracks):
    videos = sorted({track.video for track in tracks})
    return {video: [track for track in tracks if track.video == video] for video in videos}


def get_action_names(tracks):
    return sorted({action for track in tracks for action in track.actions})


def build_box_rows(tracks):
    return [
        (video, frame, track.get_box(frame), action, person)
        for video, video_tracks in group_by_video(tracks).items()
        for frame in range(FRAME_COUNT)
        for person, track in enumerate(video_tracks)
        for action in track.actions
        if frame in track.frames
    ]


def build_expected_rows(tracks):
    """Return the rows that `import_and_read_rows` returns for `tracks`."""
    return [(*row[:4], str(row[4])) for row in build_box_rows(tracks)]


def read_split_lists(dataset_directory):
    return {path.stem: path.read_text().splitlines() for path in dataset_directory.glob("*.txt")}


def write_minimal_dataset(directory, video_directory):
    """Write a valid dataset that trains on a.mp4 and tests on b.mp4 of `video_directory`, and return its path."""
    shutil.copytree(video_directory, directory / "videos")
    rows = "a.mp4,1,8,6,32,24,walk,\na.mp4,2,,,,,,\nb.mp4,3,8,6,32,24,walk,\n"
    for name, text in {"boxes.csv": BOXES_CSV_HEADER + rows, "train.txt": "a.mp4", "test.txt": "b.mp4"}.items():
        (directory / name).write_text(text)
    return directory


def append_lines(path, *lines):
    path.write_text("\n".join([path.read_text().strip(), *lines]))


def write_csv_rows(directory, rows):
    """Write the header of boxes.csv and the text `rows` to labels.csv, and return its path."""
    path = directory / "labels.csv"
    path.write_text(BOXES_CSV_HEADER + rows, "utf-8")
    return path


def write_boxes_csv(directory, tracks):
    lines = (
        f"{video},{frame},{','.join(f'{coordinate:g}' for coordinate in box)},{action},{person}\n"
        for video, frame, box, action, person in build_box_rows(tracks)
    )
    return [write_csv_rows(directory, "".join(lines))]


def write_ava_csv(directory, tracks):
    action_names = get_action_names(tracks)
    items = (f'item {{\n  name: "{name}"\n  id: {item_id}\n}}\n' for item_id, name in enumerate(action_names, 1))
    (directory / "map.pbtxt").write_text("".join(items))
    lines = (
        f"{video[:-4]},{frame / FPS},{','.join(map(str, np.divide(box, (WIDTH, HEIGHT) * 2)))},"
        f"{action_names.index(action) + 1},{person + 7}\n"
        for video, frame, box, action, person in build_box_rows(tracks)
    )
    (directory / "ava.csv").write_text("".join(lines))
    return [directory / "ava.csv"]


def write_ucf_mat(directory, tracks):
    """Write finalAnnots.mat. Only a clip's directory names a class, so each class gets a clip that has no video."""
    action_names = get_action_names(tracks)

    def build_xywh_boxes(track):
        x1, y1, x2, y2 = track.box
        return np.array([(*track.get_box(frame)[:2], x2 - x1, y2 - y1) for frame in track.frames])

    def build_tubes(video_tracks):
        rows = [
            (track.last_frame + 1, track.first_frame + 1, action_names.index(action) + 1, build_xywh_boxes(track))
            for track in video_tracks
            for action in track.actions
        ]
        return np.array(rows, [(field, object) for field in ("ef", "sf", "class", "boxes")])

    clips = [
        (FRAME_COUNT, f"{name}/absent", build_tubes([tracks[0]._replace(actions=(name,))])) for name in action_names
    ]
    clips += [
        (FRAME_COUNT, video[:-4], build_tubes(video_tracks)) for video, video_tracks in group_by_video(tracks).items()
    ]
    fields = [(field, object) for field in ("num_imgs", "name", "tubes")]
    savemat(directory / "finalAnnots.mat", dict(annot=np.array(clips, fields)))
    return [directory / "finalAnnots.mat", "--gaps", "skip"]


def build_label_studio_keyframe(frame, box, fps=FPS, enabled=True):
    x, y, right, bottom = np.divide(box, (WIDTH, HEIGHT) * 2) * 100
    return dict(
        frame=frame, time=frame / fps, enabled=enabled, x=x, y=y, width=right - x, height=bottom - y, rotation=0
    )


def build_label_studio_task(video, values):
    results = [dict(id=f"r{index}", type="videorectangle", value=value) for index, value in enumerate(values)]
    return dict(id=1, data=dict(video=f"/data/upload/3/0a1b2c3d-{video}"), annotations=[dict(result=results)])


def _build_label_studio_values(video_tracks):
    return [
        dict(
            labels=[action],
            sequence=[
                build_label_studio_keyframe(frame + 1, track.get_box(frame), enabled=frame != track.last_frame)
                for frame in {track.first_frame, track.last_frame}
            ],
        )
        for track in video_tracks
        for action in track.actions
    ]


def write_label_studio_json(directory, tracks):
    tasks = [
        build_label_studio_task(video, _build_label_studio_values(video_tracks))
        for video, video_tracks in group_by_video(tracks).items()
    ]
    (directory / "project.json").write_text(json.dumps(tasks))
    return [directory / "project.json"]


def write_label_studio_min_json(directory, tracks):
    tasks = [
        dict(id=1, clip=f"/data/local-files/?d=videos/{video}", box=_build_label_studio_values(video_tracks))
        for video, video_tracks in group_by_video(tracks).items()
    ]
    (directory / "project.json").write_text(json.dumps(tasks))
    return [directory / "project.json"]


def format_cvat_box(box, children="", **fields):
    fields |= dict(zip(("xtl", "ytl", "xbr", "ybr"), box, strict=True))
    return f"<box {' '.join(f'{name}={quoteattr(str(value))}' for name, value in fields.items())}>{children}</box>\n"


def format_cvat_track(*boxes, label="walk", task_id=1):
    return f'<track id="0" label="{label}" task_id="{task_id}">{"".join(boxes)}</track>\n'


def format_cvat_attribute(name, value):
    return f"<attribute name={quoteattr(name)}>{escape(value)}</attribute>"


def format_cvat_task(video, task_id=1, start=0, step=1, size=FRAME_COUNT, image_size=(WIDTH, HEIGHT), subset="default"):
    return (
        f"<task><id>{task_id}</id><name>task {task_id}</name><size>{size}</size><subset>{subset}</subset>"
        f"<start_frame>{start}</start_frame><stop_frame>{start + (size - 1) * step}</stop_frame>"
        f"<frame_filter>{f'step={step}' if step > 1 else ''}</frame_filter><owner><email>a@example.org</email></owner>"
        f"<original_size><width>{image_size[0]}</width><height>{image_size[1]}</height></original_size>"
        f"<source>{escape(video)}</source></task>"
    )


def format_cvat_xml(meta, body):
    return f'<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n<meta>{meta}</meta>\n{body}</annotations>\n'


def _encode_actions_as_labels(track, action_names):
    return [(action, "") for action in track.actions]


def _encode_actions_as_checkboxes(track, action_names):
    return [("person", "".join(format_cvat_attribute(name, str(name in track.actions)) for name in action_names))]


def _encode_actions_as_select_attributes(track, action_names):
    values = enumerate([*track.actions, "unknown"])
    return [("Mitarbeiter", "".join(format_cvat_attribute(f"Action {index}", value) for index, value in values))]


def _format_cvat_tracks(video_tracks, action_names, encode_actions, offset=0, task_id=1, dense=True):
    text = ""
    for track in video_tracks:
        for label, children in encode_actions(track, action_names):
            frames = [frame for frame in (*track.frames, track.last_frame + 1) if frame < FRAME_COUNT]
            keyframes = {track.first_frame, track.last_frame, track.last_frame + 1}
            boxes = (
                format_cvat_box(
                    track.get_box(frame),
                    children,
                    frame=frame + offset,
                    outside=int(frame > track.last_frame),
                    keyframe=int(frame in keyframes),
                )
                for frame in frames
                if dense or frame in keyframes
            )
            text += f'<track id="0" label={quoteattr(label)} task_id="{task_id}">\n{"".join(boxes)}</track>\n'
    return text


def _format_cvat_images(video_tracks, action_names, encode_actions, name_template="frame_{:06d}", first_number=0):
    text = ""
    for frame in range(FRAME_COUNT):
        boxes = (
            format_cvat_box(track.get_box(frame), children, label=label, track_id=10 * person + index)
            for person, track in enumerate(video_tracks)
            for index, (label, children) in enumerate(encode_actions(track, action_names))
            if frame in track.frames
        )
        sizes = f'width="{WIDTH}" height="{HEIGHT}"'
        name = name_template.format(frame + first_number)
        text += f'<image id="{frame}" name="{name}" {sizes}>\n{"".join(boxes)}</image>\n'
    return text


def _make_cvat_writer(format_body, encode_actions, format_meta=format_cvat_task, **options):
    def write_files(directory, tracks):
        for video, video_tracks in group_by_video(tracks).items():
            body = format_body(video_tracks, get_action_names(tracks), encode_actions, **options)
            text = format_cvat_xml(format_meta(video), body)
            (directory / f"{video[:-4]}.xml").write_text(text, "utf-8")
        return [directory]

    return write_files


def write_cvat_images(directory, tracks):
    action_names = get_action_names(tracks)
    images = (
        _format_cvat_images(video_tracks, action_names, _encode_actions_as_labels, f"{video[:-4]}_{{:06d}}.jpg", 1)
        for video, video_tracks in group_by_video(tracks).items()
    )
    (directory / "images.xml").write_text(format_cvat_xml("<task><name>images</name></task>", "".join(images)))
    return [directory / "images.xml", "--fps", FPS]


def write_cvat_project_zip(directory, tracks):
    videos = group_by_video(tracks)
    action_names = get_action_names(tracks)
    tasks = "".join(reversed([format_cvat_task(video, task_id=9 + index) for index, video in enumerate(videos)]))
    body = (
        _format_cvat_tracks(video_tracks, action_names, _encode_actions_as_checkboxes, index * FRAME_COUNT, 9 + index)
        for index, video_tracks in enumerate(videos.values())
    )
    text = format_cvat_xml(f"<project><tasks>{tasks}</tasks></project>", "".join(body))
    with zipfile.ZipFile(directory / "project.ZIP", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("annotations.xml", text)
    return [directory / "project.ZIP"]


LABEL_WRITERS = {
    "boxes.csv": write_boxes_csv,
    "ava": write_ava_csv,
    "mat": write_ucf_mat,
    "label studio": write_label_studio_json,
    "label studio min": write_label_studio_min_json,
    "cvat labels": _make_cvat_writer(_format_cvat_tracks, _encode_actions_as_labels),
    "cvat checkboxes": _make_cvat_writer(_format_cvat_tracks, _encode_actions_as_checkboxes),
    "cvat choices": _make_cvat_writer(_format_cvat_tracks, _encode_actions_as_select_attributes),
    "cvat keyframes only": _make_cvat_writer(_format_cvat_tracks, _encode_actions_as_labels, dense=False),
    "cvat job": _make_cvat_writer(
        _format_cvat_tracks, _encode_actions_as_labels, format_meta=lambda video: "<job><id>4</id></job>"
    ),
    "cvat images": _make_cvat_writer(_format_cvat_images, _encode_actions_as_labels),
    "cvat images with checkboxes": _make_cvat_writer(_format_cvat_images, _encode_actions_as_checkboxes),
    "cvat extracted images": write_cvat_images,
    "cvat project zip": write_cvat_project_zip,
}
