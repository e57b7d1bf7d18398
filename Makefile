# Each target sets up what it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint benchmark benchmark-contrasts clean
# Otherwise make would delete this stamp as an intermediate file.
.PRECIOUS: .venv/installed-%

demo: .venv/installed
	$(BIN)/dmql --demo

test: .venv/installed-dev
	$(BIN)/python -m pytest $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: benchmark-patterns

benchmark-%: .venv/installed-benchmark
	$(BIN)/python -m tests.benchmarks.$* $(ARGS)

benchmark-contrasts: .venv/installed .venv/pysubgroup
	$(BIN)/python -m tests.benchmarks.contrasts --peer .venv/pysubgroup/bin/python $(ARGS)

clean:
	rm -rf .venv

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/pysubgroup: | $(BIN)/pip
	$(PYTHON) -m venv $@
	$@/bin/pip install --quiet --disable-pip-version-check pysubgroup numba 'numpy<2'

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	touch $@ .venv/installed
