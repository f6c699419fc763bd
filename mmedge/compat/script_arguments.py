"""Command-line flags that MMAction2's scripts lack, or that they support only for some configs."""

from collections.abc import Sequence

# The train script implements --auto-scale-lr with an assignment that fails if the config has no such field.
_OPTIONS_BY_FLAG = {"--auto-scale-lr": "auto_scale_lr.enable=True", "--overwrite": "overwrite=True"}


def convert_flags_to_options(arguments: Sequence[str]) -> list[str]:
    """Return `arguments` with each of these flags replaced by the equivalent --cfg-options."""
    options = [option for flag, option in _OPTIONS_BY_FLAG.items() if flag in arguments]
    other_arguments = [argument for argument in arguments if argument not in _OPTIONS_BY_FLAG]
    return [*other_arguments, "--cfg-options", *options] if options else other_arguments
