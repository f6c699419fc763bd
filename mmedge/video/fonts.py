"""Selection of installed fonts for text that Pillow's built-in font, which has only Latin letters, cannot draw."""

import logging
import os
import re
import unicodedata
from functools import cache, lru_cache
from pathlib import Path

from PIL import ImageFont, features

from mmedge.video.discovery import find_files

_log = logging.getLogger("mmedge")
_FONT_SUFFIXES = (".ttf", ".ttc", ".otf", ".otc")
_STYLE_PATTERN = re.compile("bold|black|light|thin|medium|italic|oblique|condensed|mono")
_NON_ASCII_WORDS_PATTERN = re.compile(r"([^ ]*[^\0-\x7f](?:.*[^\0-\x7f])?[^ ]*)")  # from the first to the last
_CJK_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "HANGUL", "BOPOMOFO", "IDEOGRAPHIC", "FULLWIDTH", "HALFWIDTH")
_UNASSIGNED_CHARACTER = "\uffff"  # every font draws it as its missing-glyph symbol
_PROBE_FONT_SIZE = 16

type TextRun = tuple[str, Path | None]  # None is the built-in font


@lru_cache(maxsize=64)
def load_font(path: Path | None, size: int) -> ImageFont.FreeTypeFont:
    font = ImageFont.truetype(path, size) if path else ImageFont.load_default(size)
    assert isinstance(font, ImageFont.FreeTypeFont)
    return font


def split_into_runs(text: str) -> list[TextRun]:
    """Split `text` into parts that one font covers each. Log a warning, once, for a script that no font covers."""
    text = re.sub(r"\s", " ", unicodedata.normalize("NFC", text))
    parts = filter(None, _NON_ASCII_WORDS_PATTERN.split(text))
    return [run for part in parts for run in ([(part, None)] if part.isascii() else _assign_fonts(part))]


@lru_cache(maxsize=4096)
def _assign_fonts(text: str) -> list[TextRun]:
    """Prefer one font for all of `text`, because letters join and are ordered only within a run."""
    if not features.check("raqm") and any(map(_needs_shaping, text)):
        _warn_once("Right-to-left and Indic text is drawn incorrectly without FriBiDi. Install libfribidi0.")
    if font_paths := _find_first_font(text):
        return [(text, font_paths[0])]
    runs: list[TextRun] = []
    for character in text:
        if runs and _is_covered(runs[-1][1], character):
            runs[-1] = runs[-1][0] + character, runs[-1][1]
            continue
        if not (font_paths := _find_first_font(character)):
            _warn_about_missing_font(character)
        runs.append((character, font_paths[0] if font_paths else None))
    return runs


@lru_cache(maxsize=4096)
def _find_first_font(text: str) -> list[Path | None]:
    """Return a list of the first font that covers `text`, or an empty list."""
    return next(([path] for path in _list_fonts() if _is_covered(path, text)), [])


def _is_covered(font_path: Path | None, text: str) -> bool:
    try:
        font = load_font(font_path, _PROBE_FONT_SIZE).font_variant(layout_engine=ImageFont.Layout.BASIC)
        missing_glyph = bytes(font.getmask(_UNASSIGNED_CHARACTER))
        visible_characters = (character for character in text if unicodedata.category(character) not in ("Zs", "Cf"))
        glyphs = (bytes(font.getmask(character)) for character in visible_characters)
        return all(any(glyph) and glyph != missing_glyph for glyph in glyphs)
    except OSError:  # a corrupt font, or a bitmap font without this size
        return False


@cache
def _list_fonts() -> list[Path | None]:
    """Return the built-in font, followed by the installed ones with regular sans-serif fonts first."""
    paths = (path for directory in _list_font_directories() for path in find_files(directory, _FONT_SUFFIXES))
    return [None, *sorted((path for path in paths if path.stem != "LastResort"), key=_rank_font)]


def _rank_font(path: Path) -> tuple[bool, bool, int]:
    name = path.stem.lower()
    return bool(_STYLE_PATTERN.search(name)), "sans" not in name, len(name)


def _list_font_directories() -> list[Path]:
    home = os.path.expanduser("~")  # noqa: PTH111  # unlike `Path.home`, this accepts a user without a home directory
    data_directories = [
        os.environ.get("XDG_DATA_HOME") or f"{home}/.local/share",
        *(os.environ.get("XDG_DATA_DIRS") or "/usr/local/share:/usr/share").split(os.pathsep),
    ]
    directories = [
        *(f"{directory}/fonts" for directory in data_directories),
        f"{home}/.fonts",
        *(f"{root}/Library/Fonts" for root in (home, "", "/System")),
        f"{os.environ.get('WINDIR', 'C:/Windows')}/Fonts",
    ]
    return [Path(directory) for directory in directories if os.access(directory, os.R_OK)]


def _needs_shaping(character: str) -> bool:
    return unicodedata.bidirectional(character) in ("R", "AL") or unicodedata.category(character) == "Mc"


def _warn_about_missing_font(character: str) -> None:
    script = re.split("[ -]", unicodedata.name(character, ""))[0]
    if script in _CJK_SCRIPTS:
        description, font, package = "Chinese, Japanese or Korean text", "Noto Sans CJK", "fonts-noto-cjk"
    elif not unicodedata.category(character).startswith(("L", "M")):
        description, font, package = "some symbols", "Symbola", "fonts-symbola"
    else:
        description, font, package = f"{script.title()} text", "Noto Sans", "fonts-noto-core"
    _warn_once(
        f"No installed font covers {description}, so labels in images show boxes instead. "
        f"Install the font {font} (on Debian and Ubuntu: apt install {package})."
    )


@cache
def _warn_once(message: str) -> None:
    _log.warning("%s", message)
