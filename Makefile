# Each target sets up what it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmark benchmark-cubes footprint clean

demo: .venv/installed
	$(BIN)/dmql --demo

test: .venv/installed-dev
	$(BIN)/python -m pytest $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: .venv/installed-benchmark
	$(BIN)/python -m tests.benchmarks.patterns $(ARGS)

benchmark-cubes: .venv/installed-benchmark
	$(BIN)/python -m tests.benchmarks.cubes $(ARGS)

footprint: .venv/installed
	$(BIN)/python -m tests.benchmarks.footprint

clean:
	rm -rf .venv

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	touch $@ .venv/installed
