import numpy as np
import pytest
from font_files import write_block_font

from mmedge.core.results import FrameResult, Person
from mmedge.video import fonts
from mmedge.video.drawing import annotate_frame, render_label


def clear_caches():
    for function in (*vars(fonts).values(), render_label):
        if hasattr(function, "cache_clear"):
            function.cache_clear()


@pytest.fixture
def font_directory(tmp_path, monkeypatch):
    """An empty directory that replaces all of the system's font directories."""
    monkeypatch.setattr(fonts, "_list_font_directories", lambda: [tmp_path])
    clear_caches()
    yield tmp_path
    clear_caches()


def count_black_pixels(action):
    result = FrameResult([Person(0, [10, 40, 100, 100], 0.9, {action: 0.9})])
    return (annotate_frame(np.full((120, 200, 3), 255, np.uint8), result) == 0).all(axis=2).sum()


def test_label_is_drawn_with_an_installed_font(font_directory, caplog):
    write_block_font(font_directory / "blocks.ttf", "打高尔夫")
    (font_directory / "bad.ttf").write_bytes(b"corrupt")
    assert count_black_pixels("打高尔夫") > 4 * 100 > count_black_pixels("golf")
    assert not caplog.messages


def test_each_script_gets_a_font_that_covers_it(font_directory):
    chinese_font = write_block_font(font_directory / "a.ttf", "走")
    arabic_font = write_block_font(font_directory / "b.ttf", "مشي")
    assert fonts.split_into_runs("#0 مشي مشي 0.90") == [("#0 ", None), ("مشي مشي", arabic_font), (" 0.90", None)]
    assert fonts.split_into_runs("a走مشي") == [("a", None), ("走", chinese_font), ("مشي", arabic_font)]


def test_missing_font_is_named_in_one_warning(font_directory, caplog):
    for action in ("打高尔夫", "走る", "walk"):
        count_black_pixels(action)
    (message,) = caplog.messages
    assert "Noto Sans CJK" in message


def test_font_directories_follow_xdg_data_home(tmp_path, monkeypatch):
    (tmp_path / "fonts").mkdir()
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    assert tmp_path / "fonts" in fonts._list_font_directories()
