"""The model index, the Makefile and the requirements files."""

import shutil

import yaml
from commands import REPO, run_subprocess
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name


def read_yaml(name):
    return yaml.safe_load((REPO / name).read_text())


def read_requirement_names(path):
    lines = (line for line in path.read_text().splitlines() if not line.startswith("#"))
    return {canonicalize_name(Requirement(line).name) for line in lines}


def test_model_index_lists_every_config():
    metafiles = map(read_yaml, read_yaml("model-index.yml")["Import"])
    indexed_configs = {model["Config"] for metafile in metafiles for model in metafile["Models"]}
    assert indexed_configs == {
        str(path.relative_to(REPO))
        for path in REPO.glob("configs/*/*.py")
        if path.parent.name not in ("_base_", "deploy")
    }


def test_make_fails_with_install_instructions_when_python_is_missing(tmp_path):
    for name in ("Makefile", ".python-version", "pyproject.toml"):
        shutil.copy(REPO / name, tmp_path)
    output = run_subprocess("make", "test", "PYTHON=python0.0", cwd=tmp_path, expect_success=False).stdout
    assert "pyenv install 3.14" in output
    assert not (tmp_path / ".venv").exists()


def test_constraints_pin_every_requirement():
    required_names = set().union(*map(read_requirement_names, REPO.glob("requirements/*.txt")))
    assert required_names - read_requirement_names(REPO / "requirements/constraints.txt") == {"mmdeploy"}
