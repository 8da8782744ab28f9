PYTHON ?= python3
BIN := .venv/bin
# The tests start many processes, so bytecode must be kept. It is compiled on first use, which spares most of the install.
PYTEST := PYTHONDONTWRITEBYTECODE= OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist loadgroup --no-loadscope-reorder

.PHONY: app test quick lint

app: .venv/.app
	$(BIN)/lacim app

test: .venv/.dev
	$(PYTEST)

# For the edit loop: the library and the stored formats, without the tests that are marked slow.
quick: .venv/.dev
	$(PYTEST) -m "not slow" tests/core tests/formats

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: try make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/.app: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -e .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --no-compile -e '.[dev]'
	touch $@ .venv/.app
