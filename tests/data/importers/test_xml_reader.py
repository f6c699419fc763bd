"""Streaming of XML files and zip archives, and the limits on their content."""

import zipfile

import pytest
from commands import capture_cli_error, import_and_read_rows
from label_files import SAMPLE_BOX, format_cvat_box, format_cvat_task, format_cvat_track, format_cvat_xml

from mmedge.data.importers.xml_reader import iterate_elements
from mmedge.utils.errors import MMEdgeError


def parse_xml(directory, content):
    (path := directory / "labels.xml").write_bytes(content)
    return iterate_elements(path, "annotations", ("track",))


INVALID_FILES = {
    "external entity": ('<!DOCTYPE a [<!ENTITY x SYSTEM "secret.txt">]><annotations>&x;</annotations>', "DOCTYPE"),
    "nested entities": (
        '<!DOCTYPE a [<!ENTITY x "ha"><!ENTITY y "&x;&x;&x;">]><annotations>&y;</annotations>',
        "DOCTYPE",
    ),
    "doctype after long comment": (f"<!--{' ' * 10**5}--><!DOCTYPE annotations><annotations/>", "DOCTYPE"),
    "undefined entity": ("<annotations>\n&x;</annotations>", "line 2: invalid XML"),
    "empty": ("", "invalid XML"),
    "depth 33": ("<annotations>" + "<a>" * 32 + "</a>" * 32 + "</annotations>", "nesting depth exceeds 32"),
    "depth 100001": ("<annotations>" + "<a>" * 10**5, "nesting depth exceeds 32"),
}


@pytest.mark.parametrize(("text", "message"), INVALID_FILES.values(), ids=INVALID_FILES)
def test_import_rejects_invalid_xml(importer, text, message):
    assert message in importer.capture_error("xml", text)


def test_iterate_elements_rejects_doctype_in_utf16(tmp_path):
    with pytest.raises(MMEdgeError, match="DOCTYPE"):
        list(parse_xml(tmp_path, "<!DOCTYPE annotations><annotations/>".encode("utf-16")))


def test_iterate_elements_yields_container_after_its_children(tmp_path):
    content = b"<annotations><meta><id/></meta><!-- note --><track><box><attribute/></box></track></annotations>"
    tags = [(parsed.element.tag, parsed.parent.tag) for parsed in parse_xml(tmp_path, content)]
    assert tags == [("meta", "annotations"), ("box", "track"), ("track", "annotations")]


def test_iterate_elements_removes_yielded_elements(tmp_path):
    box = format_cvat_box(SAMPLE_BOX, frame=0)
    text = format_cvat_xml("", format_cvat_track(*[box] * 10_000) + format_cvat_track(box) * 5000)
    sibling_counts = [len(parsed.parent) for parsed in parse_xml(tmp_path, text.encode())]
    assert len(sibling_counts) > 20_000 and max(sibling_counts) < 1000


@pytest.mark.parametrize("newline", ["\n", "\r\n"], ids=["lf", "crlf"])
def test_iterate_elements_reports_line_numbers_above_16_bits(newline, tmp_path):
    boxes = "<box/>\n<box><attribute>a</attribute></box>\n<box>\n<attribute>a</attribute>\n</box>\n"
    text = "<annotations>" + "\n" * 69_999 + f"<track>\n{boxes}</track></annotations>"
    line_numbers = [parsed.line_number for parsed in parse_xml(tmp_path, text.replace("\n", newline).encode())]
    assert line_numbers == [70_001, 70_002, 70_003, 70_000]


def test_zip_import_extracts_no_files_and_copies_no_owner_metadata(videos_path, tmp_path):
    (directory := tmp_path / "inner").mkdir()
    text = format_cvat_xml(format_cvat_task("a.mp4"), format_cvat_track(format_cvat_box(SAMPLE_BOX, frame=1)))
    with zipfile.ZipFile(directory / "task.zip", "w") as archive:
        archive.writestr("../annotations.xml", text)
        archive.writestr("../escaped.txt", "x")
        archive.writestr("__MACOSX/._annotations.xml", "\0")
    rows = import_and_read_rows(directory / "dataset", directory / "task.zip", "--videos", videos_path)
    assert [row[1] for row in rows] == [1]
    assert list(tmp_path.iterdir()) == [directory]
    assert {path.name for path in directory.iterdir()} == {"task.zip", "dataset"}
    assert not any("example.org" in path.read_text() for path in directory.glob("dataset/*.*"))


def test_zip_import_rejects_excessive_compression_ratio(videos_path, tmp_path):
    with zipfile.ZipFile(path := tmp_path / "bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("annotations.xml", " " * 2**26)
    message = capture_cli_error("data", "import", path, "--videos", videos_path, "--out", tmp_path / "dataset")
    assert "has an uncompressed size of 67,108,864 bytes" in message
