import pytest
from stored_runs import STORED_CHECKPOINT, build_stored_runner

from mmedge.compat.checkpoints import load_from_local
from mmedge.models.checkpoints.loading import save_weights
from mmedge.utils.errors import MMEdgeError


def test_resume_with_the_initial_load_from_continues_from_the_latest_checkpoint(tmp_path):
    save_weights(tmp_path / "weights.pth", load_from_local(STORED_CHECKPOINT)["state_dict"], None)
    settings = dict(load_from=str(tmp_path / "weights.pth"))
    with pytest.raises(MMEdgeError, match="no training state"):
        build_stored_runner(tmp_path, resume=True, **settings).train()
    build_stored_runner(tmp_path, **settings).train()
    for max_iters in (3, 4):
        runner = build_stored_runner(tmp_path, resume=True, **settings, **{"train_cfg.max_iters": max_iters})
        runner.train()
        assert runner._load_from == str(tmp_path / f"iter_{max_iters - 1}.pth")
