"""Minimal TrueType fonts, so that tests do not depend on the installed ones."""

import struct


def write_block_font(path, characters):
    """Write a font that draws each of `characters` as a filled square, and has no other glyph."""
    square = struct.pack(">5h2H4B8h", 1, 0, 0, 800, 800, 3, 0, 1, 1, 1, 1, 0, 0, 800, 0, 0, 800, 0, -800) + bytes(2)
    groups = [struct.pack(">3I", code, code, 1) for code in sorted(set(map(ord, characters)))]
    tables = {
        b"cmap": struct.pack(">4HI2H3I", 0, 1, 3, 10, 12, 12, 0, 16 + 12 * len(groups), 0, len(groups))
        + b"".join(groups),
        b"glyf": square,
        b"head": struct.pack(">4I2H16x4h10x", 0x10000, 0, 0, 0x5F0F3CF5, 0, 1000, 0, 0, 800, 800),
        b"hhea": struct.pack(">I2h26xH", 0x10000, 800, -200, 2),
        b"hmtx": struct.pack(">4H", 1000, 0, 1000, 0),
        b"loca": struct.pack(">3H2x", 0, 0, len(square) // 2),
        b"maxp": struct.pack(">I3H22x", 0x10000, 2, 4, 1),
    }
    directory, body = struct.pack(">IH6x", 0x10000, len(tables)), b""
    for tag, table in tables.items():
        directory += struct.pack(">4s3I", tag, 0, 12 + 16 * len(tables) + len(body), len(table))
        body += table + bytes(-len(table) % 4)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(directory + body)
    return path
