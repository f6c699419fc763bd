MAKEFLAGS += --jobs=2  # the test servers install while pip runs
# Development and training use the version in .python-version. The demo runs on any Python that mmedge supports.
PYTHON_VERSION := $(file < .python-version)
PYTHON ?= python$(PYTHON_VERSION)
RUNTIME_PYTHON ?= $(if $(filter file,$(origin PYTHON)),python3,$(PYTHON))
BIN := .venv/bin
RUNTIME := .venv-runtime
RUNTIME_TEST := .venv-runtime-test
DEMO := work_dirs/demo
export VIDEO ?= demo/walkers.mp4
REQUIREMENTS := pyproject.toml .python-version $(wildcard requirements/*.txt)
# A missing wheel fails at once instead of starting a build. The tensorrt-rtx source packages only select wheels.
PIP_INSTALL := -m pip install --quiet --no-compile --constraint requirements/constraints.txt \
	--only-binary :all: --no-binary mmedge,tensorrt-rtx,tensorrt-rtx-cu13
# These tests run in an environment without torch, which is ready long before the full one.
TORCH_FREE_TESTS := $(wildcard $(addprefix tests/,utils core formats video runtime data cli evaluation/report evaluation/scoring))
MARKERS := not slow
# pip skips byte-compiling the 7 GB of packages, so the interpreter must be allowed to cache the modules that it imports.
unexport PYTHONDONTWRITEBYTECODE
# Most tests cannot keep two threads busy, so each process gets one. Huge pages avoid most page faults in training.
TEST_ENVIRONMENT := OMP_NUM_THREADS=1 GLIBC_TUNABLES=glibc.malloc.hugetlb=1

.PHONY: test test-all test-runtime test-training lint demo setup programs constraints check-python

test: test-runtime test-training

test-all: MARKERS :=
test-all: test

test-runtime: $(RUNTIME_TEST)/installed programs
	$(TEST_ENVIRONMENT) $(RUNTIME_TEST)/bin/python -m pytest -m '$(MARKERS)' $(TORCH_FREE_TESTS)

test-training: lint programs
	$(TEST_ENVIRONMENT) $(BIN)/python -m pytest -m '$(MARKERS)' --numprocesses 2 --dist loadgroup \
		$(addprefix --ignore ,$(TORCH_FREE_TESTS))

$(RUNTIME_TEST)/installed: $(REQUIREMENTS) | check-python
	$(PYTHON) -m venv --clear $(RUNTIME_TEST)
	$(RUNTIME_TEST)/bin/python $(PIP_INSTALL) --editable '.[openvino,ncnn,tensorrt-rtx]' -r requirements/test.txt scipy
	touch $@

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

programs: check-python
	.ci/programs

check-python:
	@$(PYTHON) -c 'import sys; sys.exit(not sys.version.startswith("$(PYTHON_VERSION)."))' 2>/dev/null || { \
		echo "Python $(PYTHON_VERSION) is required, and '$(PYTHON)' is missing or is another version." \
			"Install it with 'uv python install $(PYTHON_VERSION)' or 'pyenv install $(PYTHON_VERSION)'," \
			"or pass its path as PYTHON=..." >&2; exit 1; }

demo: $(RUNTIME)/installed
	$(RUNTIME)/bin/mmedge run "$$VIDEO" --jsonl $(DEMO)/people.jsonl --video $(DEMO)/annotated.mp4

$(RUNTIME)/installed: $(REQUIREMENTS)
	$(RUNTIME_PYTHON) -m venv --clear $(RUNTIME)
	$(RUNTIME)/bin/python $(PIP_INSTALL) --editable .
	touch $@

setup: .venv/installed

# mim looks for a package beside its metadata, where an editable install puts nothing. The link puts it there.
.venv/installed: $(REQUIREMENTS) | check-python
	$(PYTHON) -m venv $(if $(wildcard .venv/lib/python$(PYTHON_VERSION)),,--clear) .venv
	$(BIN)/python $(PIP_INSTALL) --editable '.[dev]'
	$(BIN)/python $(PIP_INSTALL) --no-deps --requirement requirements/mmdeploy.txt
	ln -sfn "$(CURDIR)/mmedge" .venv/lib/python$(PYTHON_VERSION)/site-packages/mmedge
	touch $@

# Pins the latest release of every direct and indirect dependency, for all supported Python versions.
constraints:
	$(BIN)/uv pip compile pyproject.toml --extra dev --universal --python-version 3.12 --no-python-downloads \
		--upgrade --no-annotate --quiet --custom-compile-command 'make constraints' \
		--output-file requirements/constraints.txt
