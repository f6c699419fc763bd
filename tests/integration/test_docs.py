"""Runs the manual's commands and Python blocks in order, on small files with the names that the manual uses."""

import re
import runpy
import shlex
import shutil
import sys
import time
import zipfile
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import torch
from commands import REPO, run_cli, run_subprocess
from detector_files import MMDET_CONFIGS, FakeYoloDetector, write_onnx
from label_files import Track, write_cvat_project_zip
from loopback import find_free_port
from mmaction.registry import MODELS
from mmengine import Config
from model_builders import SMALL_CACHE_CONFIG, SYNTH_CONFIG, build_recognizer, load_yowov2_config

from mmedge.deploy.configs import read_config

PAGES = [
    page for prefix in ("", "docs/", "demo/", "recipe/", "configs/*/") for page in sorted(REPO.glob(f"{prefix}*.md"))
]
COMMAND_PATTERN = r"(mmedge|python|mim|torchrun|make) "  # the other commands install packages
PUBLIC_DATA_PAGES = ("model-zoo.md", "model-card.md", "speed.md", "recipe/README.md", "dsconv_lstm/README.md")
SLOW_PAGES = ("training.md", "people.md")  # they train or export full-size models
SHORT_RUN_OPTIONS = [
    "train_dataloader.batch_size=2",
    "train_dataloader.num_workers=0",
    "val_dataloader.dataset.indices=2",
]


def extract_commands(page):
    """Return the indented commands of `page`, without optional parts, variable assignments and `taskset`."""
    text = re.sub(r"```.*?```|  # [^\n]*", "", page.read_text(), flags=re.DOTALL).replace("\\\n", "")
    blocks = re.findall(r"\n\n((?: {4}.*\n)+)", text)
    lines = (re.sub(r"\[[^]]*\]", "", line.strip()) for block in blocks for line in block.splitlines())
    commands = (re.sub(r"^(\w+=\w+ |taskset -c 0 |/opt/mmedge/bin/)", "", line) for line in lines)
    return [shlex.split(line) for line in commands if re.match(COMMAND_PATTERN, line)]


def extract_code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


@pytest.fixture
def working_directory(tmp_path, monkeypatch, videos_path, bundle, clip, project):
    """The current directory, with the files that the pages mention."""
    monkeypatch.chdir(tmp_path)
    for name in ("tools", "configs"):
        Path(name).symlink_to(REPO / name)
    shutil.copytree(videos_path, "footage"), shutil.copytree(bundle, "bundle")
    for name in ("door.mp4", "new.mp4", "footage/new.mp4"):
        shutil.copy(clip, name)
    tracks = [Track(f"{name}.mp4", 0, 9, (4, 4, 30, 40), 0.5, ("walk",)) for name in "abc"]
    write_cvat_project_zip(tmp_path, tracks)[0].rename("labels.zip")
    site = extract_code_blocks(REPO / "docs/cameras.md", "yaml")[0].replace("fall", "dance").replace("run:", "jump:")
    Path("site.yaml").write_text(re.sub(r"(?m)^(mqtt|web):.*", "", re.sub(r"rtsp:\S+", "door.mp4", site)))
    return tmp_path


def create_input_file(argument):
    """Create the file that `argument` names, if it is slow to make or depends on an earlier command."""
    if argument == "corrected.zip":
        with zipfile.ZipFile(argument, "w") as archive:
            archive.write("new.xml", "annotations.xml")
    elif argument == "yolov8n.onnx":
        write_onnx(argument, FakeYoloDetector("yolov8"))
    elif argument == "yolox_nano.py":
        (config := Config.fromfile(MMDET_CONFIGS / "yolox/yolox_nano_8xb8-300e_coco.py")).dump(argument)
        torch.save(dict(state_dict=MODELS.build(dict(config.model, _scope_="mmdet")).state_dict()), "yolox_nano.pth")
    elif argument == "yowo_v2_nano_ava.pth":
        torch.save(dict(model=build_recognizer(load_yowov2_config("nano_ava")).state_dict()), argument)
    elif argument == "weizmann":
        for person, action in product(
            ["daria", "denis", "eli", "ido", "ira", "lena", "lyova", "moshe", "shahar"], ("walk", "run")
        ):
            Path("DIR/videos", action).mkdir(parents=True, exist_ok=True)
            shutil.copy("door.mp4", f"DIR/videos/{action}/{person}_{action}.avi")


def limit_training_steps(arguments):
    """Add options that stop a training command after two steps."""
    if arguments[0] == "make" or not any("train" in Path(argument).stem for argument in arguments[:4]):
        return arguments
    config = read_config(
        Path(next(argument for argument in arguments if argument.endswith(".py") and "tools" not in argument))
    )
    length = "train_cfg.max_iters=2" if "max_iters" in config.train_cfg else "train_dataloader.dataset.indices=4"
    return [*arguments, *["--cfg-options"] * ("--cfg-options" not in arguments), length, *SHORT_RUN_OPTIONS]


def execute_command(arguments, monkeypatch):
    if arguments[0] == "mmedge":
        run_cli(*arguments[1:])
    elif arguments[0] == "python":
        monkeypatch.setattr(sys, "argv", arguments[1:])
        time.sleep(1)  # MMEngine shares one log directory among runners of the same second
        runpy.run_path(arguments[1], run_name="__main__")
    elif arguments[0] == "make":
        run_subprocess("make", "--dry-run", *arguments[1:])  # CI runs them for real
    else:
        run_subprocess(*arguments, cwd=Path.cwd())


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=[pytest.mark.slow] if page.name in SLOW_PAGES else [])
        for page in PAGES
        if extract_commands(page) and not str(page).endswith(PUBLIC_DATA_PAGES)
    ],
    ids=lambda page: str(page.relative_to(REPO)),
)
def test_page_commands_and_python_blocks_run(page, working_directory, request, monkeypatch, project, checkpoint):
    per_person = page.name == "people.md"
    data = project / "data/synth"
    loaders = "\n".join(
        f"{part}_dataloader = dict(dataset=dict(data_root='{data}'))" for part in ("train", "val", "test")
    )
    Path("config.py").write_text(f"_base_ = '{SMALL_CACHE_CONFIG if per_person else SYNTH_CONFIG}'\n{loaders}\n")
    weights = request.getfixturevalue("cache_checkpoint") if per_person else checkpoint
    substitutions = {
        r"CONFIG": "config.py",
        r"CHECKPOINT|FILE": str(weights),
        r"BUNDLE|/etc/mmedge/bundle": "bundle",
        r"VIDEO|SOURCE\.\.\.|rtsp://.*": "door.mp4",
        r"DATASET": f"{data} --out eval.html",
        r"mine/work/iter_\d+\.pth": "mine/work/iter_2.pth",
        r"--mqtt|localhost": "",
        r"8080": str(find_free_port()),
        r"ucf11\|olympic\|weizmann": "weizmann",
        r"bench": "bench --precision fp32 --seconds 0.1",
        r"torchrun": f"torchrun --master-addr 127.0.0.1 --master-port {find_free_port()}",
    }
    for command in extract_commands(page):
        substituted = (
            next((new for old, new in substitutions.items() if re.fullmatch(old, argument)), argument)
            for argument in command
        )
        arguments = " ".join(substituted).split()
        for argument in arguments:
            create_input_file(argument)
        execute_command(limit_training_steps(arguments), monkeypatch)
    for block in extract_code_blocks(page, "python"):
        exec(block, dict(rgb=np.zeros((48, 64, 3), np.uint8), clip=torch.zeros(1, 3, 16, 64, 64)))


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if str(page).endswith(PUBLIC_DATA_PAGES)],
    ids=lambda page: page.parent.name + page.name,
)
def test_public_dataset_commands_use_existing_files_and_flags(page):
    assert extract_commands(page)
    for arguments in extract_commands(page):
        files = [REPO / argument for argument in arguments if argument.endswith(".py")]
        assert all(path.is_file() for path in files)
        if arguments[0] == "python" and "tools/" not in arguments[1]:
            source = files[0].read_text() + (REPO / "benchmarks/timing.py").read_text()
            assert all(f'"{argument}"' in source for argument in arguments if argument.startswith("--"))


def test_links_resolve_to_a_file_and_heading():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!http)([^)]+)", page.read_text())]
    assert links
    for page, link in links:
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), (page, link)
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings], (page, link)
