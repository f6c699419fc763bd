"""`mmedge data synth`: write a synthetic dataset."""

from pathlib import Path

from mmedge.data.synthetic import write_dataset


def main(*, layout: str, out: Path) -> None:
    was_written = write_dataset(layout, out)
    print(f"{'Wrote' if was_written else 'Found existing'} synthetic videos and labels in {out}")
