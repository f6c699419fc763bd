"""Resolution of actions from CVAT's labels and attributes."""

from label_files import (
    SAMPLE_BOX,
    format_cvat_attribute,
    format_cvat_box,
    format_cvat_task,
    format_cvat_track,
    format_cvat_xml,
)


def test_resolver_ignores_non_action_attributes_and_propagates_others_along_track(importer, capsys):
    attributes_by_frame = {
        0: dict(pose="sit", phone="no_phone", hat="unknown", occluded="true", waving="false", age="40"),
        2: dict(waving="TRUE"),
        3: dict(pose="", waving="false"),
    }
    boxes = [
        format_cvat_box(SAMPLE_BOX, "".join(format_cvat_attribute(*pair) for pair in attributes.items()), frame=frame)
        for frame, attributes in attributes_by_frame.items()
    ]
    text = format_cvat_xml(format_cvat_task("a.mp4"), format_cvat_track(*boxes, label="Person"))
    rows = importer.import_rows("xml", text)
    assert [row[1::2] for row in rows] == [(0, "sit"), (1, "sit"), (2, "sit"), (2, "waving"), (3, "")]
    assert "'no_phone' of 'phone' is not read" in capsys.readouterr().err

    rows = importer.import_rows("xml", text, "--actions-from", "Phone", "label")
    assert {row[3] for row in rows} == {"no_phone", "Person"}
    assert "no box has the attribute 'fone'" in importer.capture_error("xml", text, "--actions-from", "fone")
