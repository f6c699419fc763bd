"""Run the benchmark commands of docs/speed.md, update their tables in it, and redraw its plot."""

import argparse
import re
import shlex
import subprocess
import sys
from pathlib import Path

from matplotlib.figure import Figure

from mmedge.utils.files import write_atomically

_REPO = Path(__file__).parents[1]
_DOCUMENT_PATH = _REPO / "docs" / "speed.md"
_PLOT_PATH = _REPO / "docs" / "speed.png"
_TABLE_PATTERN = re.compile(r"(?:^\|.*\n)+", re.MULTILINE)
_BLOCK_PATTERN = re.compile(
    r"^    (?P<command>\S.*)\n\n<!-- figures -->\n(?P<tables>(?s:.*?))<!-- end -->$", re.MULTILINE
)
# The column of stream_speed.py's precision table for each legend label.
_PLOT_COLUMNS = {"PyTorch, whole clip (Nano's for YOWO-Stream)": 2, "mmedge, fp32": 4, "bf16": 5, "int8": 6}


def capture_tables(command: str) -> str:
    """Run `command`, and return the Markdown tables in its standard output."""
    arguments = [sys.executable if argument == "python" else argument for argument in shlex.split(command)]
    output = subprocess.run(arguments, cwd=_REPO, stdout=subprocess.PIPE, text=True, check=True).stdout
    return "\n".join(_TABLE_PATTERN.findall(output))


def replace_tables(document: str, command: str, tables: str) -> str:
    """Return `document` with `tables` as the content of the block that follows `command`."""
    block = next(block for block in _BLOCK_PATTERN.finditer(document) if block["command"] == command)
    start, end = block.span("tables")
    return document[:start] + tables + document[end:]


def plot_frame_rates(document: str) -> None:
    """Plot the precision table of `document`, at its first input size."""
    table = next(table for table in _TABLE_PATTERN.findall(document) if "Eager clip" in table)
    _, _, *rows = ([cell.strip() for cell in line.strip("|").split("|")] for line in table.splitlines())
    input_size = rows[0][1]
    rows = [row for row in rows if row[1] == input_size]
    rows.sort(key=lambda row: float(row[_PLOT_COLUMNS["mmedge, fp32"]]))
    figure = Figure((8, 3.2), layout="constrained")
    axes = figure.subplots()
    for series_index, (label, column) in enumerate(_PLOT_COLUMNS.items()):
        frame_rates = [1000 / float(row[column] or "nan") for row in rows]
        positions = [row_index + (series_index - 1.5) / 5 for row_index in range(len(rows))]
        bars = axes.bar(positions, frame_rates, width=0.19, label=label)
        axes.bar_label(bars, fmt="%.0f", fontsize=8)
    axes.set_xticks(range(len(rows)), [row[0] for row in rows])
    axes.set(yscale="log", ylabel="Frames per second", title=f"Two x86 cores, OpenVINO, {input_size}")
    axes.margins(y=0.12)
    axes.legend(fontsize=8)
    figure.savefig(_PLOT_PATH, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("keywords", nargs="*", help="run only the commands that contain one of these")
    keywords = parser.parse_args().keywords
    for block in _BLOCK_PATTERN.finditer(_DOCUMENT_PATH.read_text()):
        command = block["command"]
        if not keywords or any(keyword in command for keyword in keywords):
            tables = capture_tables(command)
            print(command, tables, sep="\n", flush=True)
            document = replace_tables(_DOCUMENT_PATH.read_text(), command, tables)
            with write_atomically(_DOCUMENT_PATH) as temporary_path:
                temporary_path.write_text(document)
    plot_frame_rates(_DOCUMENT_PATH.read_text())


if __name__ == "__main__":
    main()
