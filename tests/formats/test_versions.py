"""Reads the stored bundles and datasets of every format version.

Never regenerate the samples. Add a directory for each new version.
"""

import json
import shutil

import pytest
from commands import CPU_BACKENDS, REPO, capture_cli_error, run_cli

from mmedge.formats.manifest import Manifest
from mmedge.formats.versions import FORMAT_VERSIONS
from mmedge.runtime.backends.candidates import list_backend_configs

SAMPLES = REPO / "tests/formats"


@pytest.mark.parametrize(
    ("kind", "pattern"), [("bundle", "*/bundle"), ("checkpoint", "*/checkpoint.pth"), ("dataset", "dataset/boxes.csv")]
)
def test_current_format_version_has_samples(kind, pattern):
    assert list(SAMPLES.glob(f"v{FORMAT_VERSIONS[kind]}/{pattern}"))


@pytest.mark.parametrize("bundle", sorted(SAMPLES.glob("v*/*/bundle")), ids=lambda path: "-".join(path.parts[-3:-1]))
def test_stored_bundle_passes_verification_on_every_backend_and_precision(bundle, capsys):
    backend_configs = list_backend_configs(Manifest.read(bundle))
    assert {config.backend for config in backend_configs} >= set(CPU_BACKENDS)
    for backend, precision in backend_configs:
        run_cli("verify", bundle, "--backend", backend, "--precision", precision)
        assert capsys.readouterr().out.startswith("OK")


@pytest.mark.parametrize("dataset", sorted(SAMPLES.glob("v*/dataset")), ids=lambda path: path.parent.name)
def test_data_check_counts_all_labels_of_a_stored_dataset(dataset, tmp_path, capsys):
    run_cli("data", "check", dataset, "--sheet", tmp_path / "sheet.jpg")
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert ["sit", "4", "(1)", "4", "(1)"] in rows and ["walk", "4", "(1)", "4", "(1)"] in rows


@pytest.mark.parametrize(
    ("kind", "version_file", "command"),
    [
        ("bundle", "v1/frame_cache/bundle/manifest.json", ["verify"]),
        ("dataset", "v1/dataset/mmedge-dataset.json", ["data", "check"]),
    ],
)
def test_newer_format_version_is_rejected_with_an_upgrade_hint(kind, version_file, command, tmp_path):
    path = SAMPLES / version_file
    directory = shutil.copytree(path.parent, tmp_path / kind)
    (directory / path.name).write_text(json.dumps(dict(format_version=FORMAT_VERSIONS[kind] + 1, fields="unknown")))
    assert "newer than this mmedge reads. Upgrade mmedge." in capture_cli_error(*command, directory)
