"""The built wheel."""

import shutil
import zipfile

import pytest
from commands import REPO, import_and_read_rows, run_subprocess


@pytest.fixture(scope="module")
def wheel_path(tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("wheel")
    source = output_directory / "source"
    for name in ("mmedge", "configs", "tools", "requirements"):
        shutil.copytree(REPO / name, source / name, symlinks=True)
    for name in ("pyproject.toml", "setup.py", "README.md", "LICENSE", "model-index.yml"):
        shutil.copy(REPO / name, source)
    run_subprocess("python", "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "-w", output_directory, source)
    (path,) = output_directory.glob("mmedge-*-py3-none-any.whl")
    return path


def test_wheel_is_pure_python_and_contains_bundled_model_and_mim_files(wheel_path):
    with zipfile.ZipFile(wheel_path) as wheel:
        names = set(wheel.namelist())
        model_file_sizes = {file.filename: file.file_size for file in wheel.infolist() if "/bundled/" in file.filename}
    assert {name.rpartition("/")[2] for name in model_file_sizes} >= {"weights.pth", "model.onnx", "manifest.json"}
    assert sum(model_file_sizes.values()) < 20e6
    mim_paths = [
        *REPO.glob("configs/**/*.py"),
        *REPO.glob("configs/**/*.yml"),
        *REPO.glob("tools/*.*"),
        REPO / "model-index.yml",
    ]
    assert {f"mmedge/.mim/{path.relative_to(REPO)}" for path in mim_paths} <= names
    assert {str(path.relative_to(REPO)) for path in REPO.glob("mmedge/[!.]*/**/*.py")} <= names
    assert {
        "mmedge/evaluation/report/page.html",
        "mmedge/runtime/dashboard/web.html",
        "mmedge/runtime/dashboard/web.js",
    } <= names


def test_imported_config_inherits_from_installed_wheel(wheel_path, videos_path, tmp_path):
    site_packages = tmp_path / "site-packages"
    install_flags = "--no-deps", "--no-index", "--no-compile"
    run_subprocess("python", "-m", "pip", "install", *install_flags, "--target", site_packages, wheel_path)
    (tmp_path / "a.csv").write_text("video,frame,x1,y1,x2,y2,action\na.mp4,0,1,1,9,9,walk")
    import_and_read_rows(tmp_path / "dataset", tmp_path / "a.csv", "--videos", videos_path)
    base_config = site_packages / "mmedge/.mim/configs/_base_/own_boxes.py"
    base_config.write_text(base_config.read_text() + "origin = 'wheel'\n")
    script = (
        "from mmengine import Config\n"
        "config = Config.fromfile('../dataset/config.py')\n"
        "print(config.origin, config.load_from)"
    )
    assert run_subprocess("python", "-c", script, cwd=site_packages).stdout.endswith("wheel mmedge://bundled\n")
