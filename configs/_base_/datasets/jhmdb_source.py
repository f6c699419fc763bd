"""JHMDB-21, split 1 (Jhuang et al., ICCV 2013)."""

# fmt: off
_classes = [
    "brush_hair", "catch", "clap", "climb_stairs", "golf", "jump", "kick_ball", "pick", "pour", "pullup", "push",
    "run", "shoot_ball", "shoot_bow", "shoot_gun", "sit", "stand", "swing_baseball", "throw", "walk", "wave",
]
# fmt: on
jhmdb = dict(data_root="data/jhmdb", layouts=["gt_pickle", "yowo", "mmedge"], metainfo=dict(classes=_classes))
del _classes
