"""Olympic Sports (Niebles, Chen and Fei-Fei, ECCV 2010)."""

_base_ = "./videos.py"

train_dataloader = dict(dataset=dict(data_root="data/olympic"))
val_dataloader = train_dataloader
test_dataloader = train_dataloader
