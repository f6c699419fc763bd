"""Entry point of `python -m mmedge`, which is equivalent to the `mmedge` command."""

from mmedge.cli.main import main

main()
