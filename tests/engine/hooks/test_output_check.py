import pickle
import shutil

import pytest
import torch
from stored_runs import STORED_CHECKPOINT, build_stored_runner

from mmedge.compat.checkpoints import load_from_local
from mmedge.utils.errors import MMEdgeError


@pytest.mark.parametrize("name", ["iter_2.pth", "best_action_frame_mAP_iter_1.pth", "last_checkpoint"])
def test_training_rejects_a_file_that_it_did_not_write(name, tmp_path):
    torch.save(dict(state_dict={}, message_hub={}), tmp_path / name)
    content = (tmp_path / name).read_bytes()
    with pytest.raises(MMEdgeError, match=rf"{name} already exists.*overwrite=True"):
        build_stored_runner(tmp_path, **{"default_hooks.checkpoint.save_best": "auto"}).train()
    assert (tmp_path / name).read_bytes() == content


def test_training_replaces_its_own_checkpoints_and_others_with_overwrite(tmp_path):
    for name in ("iter_2.pth", "iter_3.pth", "epoch_1.pth"):
        (tmp_path / name).write_text("another program's file")
    build_stored_runner(tmp_path, overwrite=True).train()
    shutil.copyfile(STORED_CHECKPOINT, tmp_path / "iter_1.pth")
    build_stored_runner(tmp_path).train()
    assert load_from_local(tmp_path / "iter_2.pth")["meta"]["iter"] == 2


def test_prediction_dump_replaces_only_a_previous_dump(tmp_path):
    path = tmp_path / "results.pkl"
    evaluator = [dict(type="DumpResults", out_file_path=str(path))]
    settings = dict(load_from=str(STORED_CHECKPOINT), test_evaluator=evaluator)
    for _ in range(2):
        build_stored_runner(tmp_path, **settings).test()
    path.write_bytes(pickle.dumps(["labels"]))
    with pytest.raises(MMEdgeError, match=r"results\.pkl already exists"):
        build_stored_runner(tmp_path, **settings).test()
    assert path.read_bytes() == pickle.dumps(["labels"])
