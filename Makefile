PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

# Tests and benchmarks start hundreds of Pythons, and each would compile the whole package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test slow-test lint bench pins protos store-sample

demo: .venv/installed-test
	$(BIN)/python examples/demo.py

test: .venv/installed-test
	$(BIN)/python -m pytest -q -n 2 -m "not slow"

# These need root, Java, Maven, git and ../shared.
slow-test: .venv/installed-slow
	$(BIN)/python -m pytest -q -n 2 -m slow

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# It measures what users install, with the core compiled. It needs what the slow tests need. ONLY names rows.
bench: .venv/installed-bench
	rm -rf build/installed
	$(BIN)/python -m pip install --quiet --no-deps --target build/installed .
	PYTHONPATH="$(CURDIR)/build/installed" $(BIN)/python -m bench $(ONLY)

# After a change to src/treadle/store/schema.py.
store-sample: .venv/installed-test
	$(BIN)/python -m tests.store.sample

# After a change to src/treadle/hadoop/messages.proto.
protos: .venv/installed-test
	$(BIN)/python -m pip install --quiet --constraint constraints.txt grpcio-tools
	$(BIN)/python tools/protos.py

# Pins the versions that are installed now.
pins: .venv/installed-bench
	$(BIN)/python -m pip list --format=freeze --exclude treadle --exclude pip --exclude setuptools > constraints.txt

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(None if sys.version_info >= (3, 11) else "Treadle needs Python 3.11 or later. Name one with: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/installed-test: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[test]'
	@touch $@

.venv/installed-lint: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[test,lint]'
	@touch $@

.venv/installed-slow: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[test,lint,slow]'
	@touch $@

.venv/installed-bench: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) '.[test,lint,slow,bench]'
	@touch $@
