"""Run MMAction2's tools/train.py with the same arguments."""

from mmedge.cli.mmaction_tools import run_mmaction_script

if __name__ == "__main__":
    run_mmaction_script("train.py")
