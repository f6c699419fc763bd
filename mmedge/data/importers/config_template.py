"""The config that comes with an imported dataset. It holds numbers only, so no label's text can run as code."""

import math

_MIN_TRAINING_STEPS, _MAX_TRAINING_STEPS = 200, 6000  # training steps
_STEPS_PER_SQRT_SECOND = 40
_VALIDATION_COUNT = 2

_CONFIG_TEMPLATE = """\
\"\"\"Made by `mmedge data import`. It may be edited, and moved with its folder.\"\"\"

_base_ = __import__("mmedge").config_file("_base_/{base}.py")

work_dir = "{{{{ fileDirname }}}}/work"
train_dataloader = dict(dataset=dict(data_root="{{{{ fileDirname }}}}"))
val_dataloader = test_dataloader = train_dataloader

model = dict(head=dict(num_classes={classes}))
train_cfg = dict(max_iters={steps}, val_interval={interval})
"""
_SINGLE_LABEL_SNIPPET = """
# Everyone is labelled with exactly one action, so the actions compete. Remove this to allow several at once, or none.
model.update(_base_.one_at_a_time)
"""
_NO_VALIDATION_SNIPPET = """
# No video was left for validation.
val_cfg = val_dataloader = val_evaluator = None
"""


def compute_training_steps(labelled_seconds: int) -> int:
    """Neighbouring frames say much the same, so the length follows the seconds that have a label."""
    steps = round(_STEPS_PER_SQRT_SECOND * math.sqrt(labelled_seconds), -2)
    return int(min(max(steps, _MIN_TRAINING_STEPS), _MAX_TRAINING_STEPS))


def render_config(
    *, has_clip_labels: bool, is_single_label: bool, class_count: int, step_count: int, has_validation: bool
) -> str:
    base = "own_clips" if has_clip_labels else "own_boxes"
    text = _CONFIG_TEMPLATE.format(
        base=base, classes=class_count, steps=step_count, interval=step_count // _VALIDATION_COUNT
    )
    return (
        text
        + _SINGLE_LABEL_SNIPPET * (is_single_label and not has_clip_labels)
        + _NO_VALIDATION_SNIPPET * (not has_validation)
    )
