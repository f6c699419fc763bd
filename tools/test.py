"""Run MMAction2's tools/test.py with the same arguments, and --overwrite."""

import sys

from mmedge.cli.mmaction_tools import run_mmaction_script
from mmedge.compat.script_arguments import convert_flags_to_options

if __name__ == "__main__":
    sys.argv = convert_flags_to_options(sys.argv)
    run_mmaction_script("test.py")
