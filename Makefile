PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# An installed portkit has its bytecode, so tests and benchmarks should too.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint bench

demo: $(VENV)/installed
	@$(BIN)/portkit demo

test: $(VENV)/installed-dev
	$(BIN)/pytest -q -rs -n auto $(ARGS)

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy -p patches --ignore-missing-imports --exclude 'conftest|test_|stand_in|mla_layer'

bench: $(VENV)/installed-dev
	$(BIN)/python -m tests.benchmarks.bench_port $(ARGS)

$(VENV)/installed: pyproject.toml runtime/portkit.pth
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/installed-dev: $(VENV)/installed
	$(BIN)/python -m pip install --quiet --no-compile --editable '.[dev]'
	touch $@
