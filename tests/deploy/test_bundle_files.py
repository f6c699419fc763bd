import shutil

import pytest
from commands import REPO
from stored_runs import STORED_CHECKPOINT, STORED_CONFIG

from mmedge.deploy.bundle_files import check_staged_conflicts, list_bundle_files, replace_bundle
from mmedge.deploy.configs import read_config
from mmedge.deploy.export import export_bundle
from mmedge.utils.errors import MMEdgeError

STORED_BUNDLE = STORED_CONFIG.with_name("bundle")


@pytest.fixture
def bundle_copy(tmp_path):
    return shutil.copytree(STORED_BUNDLE, tmp_path / "bundle")


@pytest.mark.parametrize("name", ["model.onnx", "model.fp16.onnx", "recording.npz", "manifest.json"])
def test_check_accepts_a_truncated_file_and_rejects_other_content(name, bundle_copy):
    (bundle_copy / name).write_bytes((STORED_BUNDLE / name).read_bytes()[:300])
    check_staged_conflicts(STORED_BUNDLE, bundle_copy, list_bundle_files(STORED_BUNDLE))
    (bundle_copy / name).write_text("the user's file")
    with pytest.raises(MMEdgeError, match=rf"{name} .* --overwrite"):
        check_staged_conflicts(STORED_BUNDLE, bundle_copy, list_bundle_files(STORED_BUNDLE))


def test_replace_bundle_deletes_only_unmodified_stale_files(bundle_copy, tmp_path):
    (bundle_copy / "model.int8.onnx").write_text("the user's file")
    staging_directory = shutil.copytree(REPO / "tests/formats/v1/yowov2/bundle", tmp_path / "staging")
    names = list_bundle_files(staging_directory)
    replace_bundle(staging_directory, bundle_copy, names)
    assert {path.name for path in bundle_copy.iterdir()} == {*names, "model.int8.onnx"}


def test_graph_copy_replaces_another_file_only_with_overwrite(tmp_path):
    deploy_config = read_config(REPO / "configs/deploy/onnxruntime.py", ["backend_config.precisions=[]"])
    arguments = deploy_config, read_config(STORED_CONFIG), str(STORED_CHECKPOINT), tmp_path
    path = tmp_path / "end2end.onnx"
    path.write_text("the user's file")
    with pytest.raises(MMEdgeError, match=r"end2end\.onnx .* would be overwritten"):
        export_bundle(*arguments, graph_filename=path.name)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "the user's file"
    export_bundle(*arguments, graph_filename=path.name, overwrite=True)
    deploy_config.onnx_config.opset_version += 1  # changes the graph
    export_bundle(*arguments, graph_filename=path.name)
    assert path.read_bytes() == (tmp_path / "model.onnx").read_bytes()
