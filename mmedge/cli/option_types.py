"""Value parsers and options that several commands share."""

import argparse
from collections.abc import Callable


def _create_range_parser(minimum: float, maximum: float, unit: str = "") -> Callable[[str], float]:
    def parse_number(text: str) -> float:
        if not minimum <= (value := float(text)) <= maximum:
            bounds = f"{minimum:g} and {maximum:g} {unit}".strip()
            raise argparse.ArgumentTypeError(f"must be between {bounds}, got {text}")
        return value

    return parse_number


parse_fraction = _create_range_parser(0, 1)
parse_frame_rate = _create_range_parser(0.01, 1000, "frames per second")
parse_seconds = _create_range_parser(0.01, 3600, "seconds")


def add_overwrite_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--overwrite", action="store_true", help="replace output files that this command did not write")
