"""The wheel holds all that dmql needs, away from the checkout."""

import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check")


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([*PIP, "wheel", "--no-deps", "--wheel-dir", folder, ROOT], check=True)
    [path] = folder.glob("*.whl")
    return path


def test_the_wheel_holds_the_grammar_and_no_tests(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = set(archive.namelist())
    grammar = {f"dmql/grammar/{path.name}" for path in ROOT.glob("grammar/*.lark")}
    assert grammar
    assert grammar <= names
    assert not any(name.startswith("tests/") for name in names)


def test_the_installed_wheel_mines_outside_the_checkout(wheel, tmp_path):
    site = tmp_path / "site"

    def run(*command):
        environment = {**os.environ, "PYTHONPATH": str(site), "NUMBA_CACHE_DIR": str(tmp_path)}
        environment["NUMBA_OPT"] = "0"  # These kernels are compiled afresh, and run once.
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    run(*PIP, "install", "--no-deps", "--no-index", "--target", site, wheel)
    imported = run(sys.executable, "-c", "import dmql; print(dmql.__file__)")
    assert Path(imported.strip()).is_relative_to(site)

    (tmp_path / "ring.csv").write_text("source,target\na,b\nb,c\nc,d\nd,a\n")
    statement = "MINE PAGERANK RELATED TO source, target FROM ring"
    output = run(site / "bin" / "dmql", "--demo", "ring.csv", "--format", "json", "-c", statement)
    scores = {row["node"]: row["score"] for row in json.loads(output)}
    assert scores == pytest.approx(dict.fromkeys("abcd", 1 / 4))
