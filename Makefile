PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint wheel-check model

demo: .venv/installed
	$(BIN)/demur analyze --sample

test: .venv/installed
	$(BIN)/pytest -q --numprocesses 2 --dist loadfile

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# The wheel alone, without PyTorch and away from the checkout, must do the main job.
wheel-check: .venv/installed
	set -e; work=$$(mktemp -d); trap 'rm -rf "$$work"' EXIT; \
	$(BIN)/python -m build --wheel --outdir "$$work" >/dev/null; \
	$(PYTHON) -m venv "$$work/env"; cd "$$work"; \
	env/bin/pip install --quiet --no-compile demur-*.whl; \
	DEMUR_CACHE="$$work/cache" env/bin/demur analyze --sample | grep 'A/H likely'

# make model DATA=path/to/the/sources
model: .venv/installed
	$(BIN)/python tools/build_default_model.py "$(DATA)"

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[dev]'
	$(BIN)/python -m compileall -q src
	touch $@
