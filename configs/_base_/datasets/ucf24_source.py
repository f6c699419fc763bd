"""UCF101-24, split 1 (Soomro, Zamir and Shah, 2012)."""

# fmt: off
_classes = [
    "Basketball", "BasketballDunk", "Biking", "CliffDiving", "CricketBowling", "Diving", "Fencing",
    "FloorGymnastics", "GolfSwing", "HorseRiding", "IceDancing", "LongJump", "PoleVault", "RopeClimbing",
    "SalsaSpin", "SkateBoarding", "Skiing", "Skijet", "SoccerJuggling", "Surfing", "TennisSwing",
    "TrampolineJumping", "VolleyballSpiking", "WalkingWithDog",
]
# fmt: on
ucf24 = dict(
    data_root="data/ucf101_24", layouts=["gt_pickle", "yowo", "mmedge"], frames_fps=25, metainfo=dict(classes=_classes)
)
del _classes
