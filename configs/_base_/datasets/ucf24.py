"""UCF101-24, split 1 (Soomro, Zamir and Shah, 2012)."""

_base_ = "./clips.py"

# fmt: off
_classes = [
    "Basketball", "BasketballDunk", "Biking", "CliffDiving", "CricketBowling", "Diving", "Fencing",
    "FloorGymnastics", "GolfSwing", "HorseRiding", "IceDancing", "LongJump", "PoleVault", "RopeClimbing",
    "SalsaSpin", "SkateBoarding", "Skiing", "Skijet", "SoccerJuggling", "Surfing", "TennisSwing",
    "TrampolineJumping", "VolleyballSpiking", "WalkingWithDog",
]
# fmt: on
_data = dict(
    data_root="data/ucf101_24", layouts=["gt_pickle", "yowo", "mmedge"], frames_fps=25, metainfo=dict(classes=_classes)
)

train_dataloader = dict(dataset=dict(_data, idle_frames=False))
val_dataloader = dict(dataset=_data)
test_dataloader = val_dataloader
val_evaluator = dict(video_ious=(0.2, 0.5))
test_evaluator = val_evaluator
del _classes, _data

_base_.train_dataloader.dataset.pipeline[0].intervals = (1, 2)
_base_.train_dataloader.dataset.pipeline[0].fps = 25
_base_.val_dataloader.dataset.pipeline[0].fps = 25
_base_.test_dataloader.dataset.pipeline[0].fps = 25
