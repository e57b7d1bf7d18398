import gc
import os
import signal

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

import dmql
import dmql.demo
from tests.benchmarks.public import MissingDataError
from tests.spark import spark
from tests.warehouses.servers import MissingServerError

# A shell starts background jobs with Ctrl-C ignored, and some tests wait for one.
signal.signal(signal.SIGINT, signal.default_int_handler)

os.environ["DMQL_HISTORY"] = ""  # No test writes to the history of whoever runs it.

# The first statement may compile the kernels, so nothing here is judged by its time.
settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=15,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.register_profile("full", settings.get_profile("quick"), max_examples=60)
# For a longer search with new examples: pytest --hypothesis-profile thorough
settings.register_profile(
    "thorough", settings.get_profile("quick"), derandomize=False, max_examples=2_000
)
settings.load_profile("quick")
# Hypothesis would mix in the literals of whichever of dmql's modules are imported by then. Reading
# them is slow, and the examples would depend on the tests that ran before.
providers.is_local_module_file = lambda _: False

# By default the collector walks all that the libraries hold so often that it takes 6% of the time.
gc.set_threshold(50_000)


def pytest_collection_finish():
    gc.freeze()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except MissingDataError as reason:
        pytest.skip(str(reason))


pytest_runtest_setup = pytest_runtest_call


@pytest.fixture
def con():
    with dmql.connect() as connection:
        yield connection


@pytest.fixture(scope="module")
def shared():
    """For tests of many examples, each of which replaces the tables that it reads."""
    with dmql.connect(threads=2) as connection:
        yield connection


@pytest.fixture(scope="module")
def shop():
    with dmql.connect() as connection:
        dmql.demo.load(connection)
        yield connection


@pytest.fixture
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def spark_uri():
    try:
        with spark() as uri:
            yield uri
    except MissingServerError as missing:
        (pytest.fail if os.environ.get("REQUIRE_WAREHOUSES") else pytest.skip)(str(missing))
