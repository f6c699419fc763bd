"""The progress bar of the commands that process videos."""

import sys

from tqdm import tqdm


def create_progress_bar(total: int | None, is_hidden: bool = False) -> tqdm:
    update_interval = 0.2 if sys.stderr.isatty() else 10  # seconds; limits the output to a log file
    return tqdm(total=total, unit=" frames", disable=is_hidden, mininterval=update_interval)
