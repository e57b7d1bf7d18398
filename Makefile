# Each target sets up what it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-docs test-hostile test-systems lint benchmark benchmark-contrasts benchmark-series clean
# Otherwise make would delete this stamp as an intermediate file.
.PRECIOUS: .venv/installed-%

demo: .venv/installed
	$(BIN)/dmql --demo

# These and the hostile tests have their own targets, which keeps `make test` short.
DOCS := tests/test_docs.py tests/test_methods_page.py
SYSTEMS := tests/warehouses tests/test_spark.py tests/charts/test_report.py \
	tests/test_packaging.py tests/test_shell.py
ON_ALL_CORES := $(BIN)/python -m pytest -n auto --dist worksteal
THE_REST := $(addprefix --ignore ,$(DOCS) $(SYSTEMS))

test: .venv/installed-dev
	$(ON_ALL_CORES) $(THE_REST) -k "not hostile" $(ARGS)

test-docs: .venv/installed-dev
	$(ON_ALL_CORES) $(DOCS) $(ARGS)

test-hostile: .venv/installed-dev
	$(ON_ALL_CORES) $(THE_REST) -k hostile $(ARGS)

test-systems: .venv/installed-dev
	$(BIN)/python -m pytest $(SYSTEMS) $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

benchmark: benchmark-statements

benchmark-%: .venv/installed-benchmark
	$(BIN)/python -m tests.benchmarks.$* $(ARGS)

benchmark-contrasts: .venv/installed .venv/pysubgroup
	$(BIN)/python -m tests.benchmarks.contrasts --peer .venv/pysubgroup/bin/python $(ARGS)

benchmark-series: .venv/installed-benchmark .venv/statsforecast
	$(BIN)/python -m tests.benchmarks.series --python .venv/statsforecast/bin/python $(ARGS)

clean:
	rm -rf .venv

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/pysubgroup: | $(BIN)/pip
	$(PYTHON) -m venv $@
	$@/bin/pip install --quiet --disable-pip-version-check pysubgroup numba 'numpy<2'

.venv/statsforecast: | $(BIN)/pip
	$(PYTHON) -m venv $@
	$@/bin/pip install --quiet --disable-pip-version-check statsforecast pyarrow

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

.venv/installed-%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[$*]'
	touch $@ .venv/installed
