import logging
import os
import pickle
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
import torch
from commands import capture_cli_error
from mmaction.apis import init_recognizer
from mmengine.runner import CheckpointLoader
from model_builders import SYNTH_CONFIG, load_yowov2_config

from mmedge.compat.checkpoints import load_from_http, load_from_local
from mmedge.utils.errors import MMEdgeError
from mmedge.utils.safe_pickle import load_pickle


class PickledCall:
    """PickledCall `function(*arguments)` when it is unpickled."""

    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


def load_model(path):
    return init_recognizer(load_yowov2_config("nano_synth"), str(path), "cpu")


def test_every_loader_rejects_checkpoint_with_code(tmp_path):
    path, marker_path = tmp_path / "a.pth", tmp_path / "ran"
    torch.save(dict(state_dict={}, meta=PickledCall(os.mkdir, str(marker_path))), path)
    with pytest.raises(MMEdgeError, match="holds code"):
        load_model(path)
    assert "holds code" in capture_cli_error("convert", path, tmp_path / "b.pth")
    assert "holds code" in capture_cli_error("export", SYNTH_CONFIG, path, "--out", tmp_path / "bundle")
    assert list(tmp_path.iterdir()) == [path]


def test_load_rejects_getattr_outside_history_buffer(tmp_path):
    torch.save(dict(meta=PickledCall(getattr, "text", "format")), tmp_path / "a.pth")
    with pytest.raises(MMEdgeError, match="holds code"):
        load_model(tmp_path / "a.pth")


def test_load_pickle_rejects_label_file_with_code(tmp_path):
    (tmp_path / "a.pkl").write_bytes(pickle.dumps(PickledCall(os.mkdir, str(tmp_path / "ran"))))
    with pytest.raises(MMEdgeError, match="holds code"):
        load_pickle(tmp_path / "a.pkl")
    assert not (tmp_path / "ran").exists()


def test_load_from_local_rejects_torchscript_archive(tmp_path):
    # torch cannot write TorchScript archives, but it still recognizes them by the record constants.pkl.
    torch.save({}, tmp_path / "a.pth")
    with zipfile.ZipFile(tmp_path / "a.pth", "a") as archive:
        archive.writestr("a/constants.pkl", pickle.dumps(()))
    with pytest.raises(MMEdgeError, match=r"holds code|not a PyTorch checkpoint"):
        load_from_local(tmp_path / "a.pth")


def test_load_from_http_caches_and_validates_checkpoint(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    torch.save(dict(weight=torch.ones(2)), tmp_path / "a.pth")
    torch.save(dict(meta=PickledCall(os.getcwd)), tmp_path / "code.pth")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        base_url = f"http://127.0.0.1:{server.server_port}"
        load_from_http(f"{base_url}/a.pth")
        for name, message in {"code.pth": "holds code", "absent.pth": "404"}.items():
            with pytest.raises(MMEdgeError, match=message):
                load_from_http(f"{base_url}/{name}")
        server.shutdown()
    assert load_from_http(f"{base_url}/a.pth")["weight"].tolist() == [1, 1]


def test_load_from_http_distinguishes_urls_with_the_same_filename(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    for version, directory in enumerate(("torch/hub/checkpoints", "v1", "v2")):
        (tmp_path / directory).mkdir(parents=True)
        torch.save(dict(version=version), tmp_path / directory / "best.pth")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        base_url = f"http://127.0.0.1:{server.server_port}"
        assert [load_from_http(f"{base_url}/v{version}/best.pth")["version"] for version in (1, 2)] == [1, 2]
        with pytest.raises(MMEdgeError, match="404"):
            load_from_http(f"{base_url}/v3/best.pth")
        server.shutdown()
    assert load_from_http(f"{base_url}/v3/best.pth")["version"] == 0  # torch's cache is the offline fallback


def test_bundled_checkpoint_logs_its_back_end(caplog):
    caplog.set_level(logging.INFO)
    CheckpointLoader.load_checkpoint("mmedge://bundled", logger=logging.getLogger("checkpoint"))
    assert "Loads checkpoint by mmedge backend" in caplog.text
