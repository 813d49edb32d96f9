# Needs only Python and make. uv is installed into .tools, and the project into .venv.
PYTHON ?= python3
BYTECODE ?= --compile-bytecode
UV := .tools/bin/uv
BIN := .venv/bin

.PHONY: demo test test-all lint setup

demo: setup
	$(BIN)/leafflow demo

PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder --durations 15

test: setup
	$(PYTEST) -m "not thorough"

test-all: setup
	$(PYTEST)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# --inexact leaves the extra `deep` in place once it has been installed.
setup: $(UV)
	$(UV) sync --locked --inexact $(BYTECODE) --quiet

$(UV):
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv
