"""Runs every example in the README, the manual and examples/.

A page's `sql` and `python` blocks run in order, in an empty folder. The `sql` blocks share one
connection that holds the demo, which the `python` blocks know as `con`. The lines of a `text`
block right after a `sql` block must appear, in order, in what the command line prints for it; a
line of `...` stands for rows left out. The reference's examples are run by test_help.py.
"""

import io
import re
import runpy
import subprocess
import sys
from contextlib import redirect_stderr
from pathlib import Path

import pytest

import dmql.demo
import dmql.reference
from dmql.shell.cli import main
from dmql.shell.output import Printer
from dmql.sql import literal
from tests.benchmarks import public

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(set(ROOT.glob("docs/*.md")) - {ROOT / "docs/reference.md"})]
EXAMPLES = sorted(path for path in ROOT.glob("examples/*") if path.is_file())
BLOCK = re.compile(
    r"^```(?P<language>sql|python)\n(?P<code>.*?)^```$(?:\s*^```text\n(?P<output>.*?)^```$)?",
    re.MULTILINE | re.DOTALL,
)

pytestmark = pytest.mark.usefixtures("in_empty_folder")


@pytest.fixture(scope="module")
def demo_file(tmp_path_factory):
    """Copying the demo is quicker than making it."""
    path = tmp_path_factory.mktemp("demo") / "demo.duckdb"
    with dmql.connect(path) as con:
        dmql.demo.load(con)
    return path


def name_of(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(p.read_text("utf-8"))], ids=name_of
)
def test_page(page, con, demo_file):
    text = page.read_text(encoding="utf-8")
    con.execute(f"ATTACH {literal(str(demo_file))}; COPY FROM DATABASE demo TO memory; DETACH demo")
    variables = {"con": con, "dmql": dmql}
    for block in BLOCK.finditer(text):
        if block["language"] == "python":
            # Padded so that a traceback gives the page's own line numbers.
            padding = "\n" * text.count("\n", 0, block.start("code"))
            exec(compile(padding + block["code"], page, "exec"), variables)
        else:
            assert_shows(printed_by(block["code"], con), block["output"] or "")


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
def test_example(example, capsys, monkeypatch):
    monkeypatch.setattr("sys.argv", [str(example)])
    if example.stem == "foodmart":
        monkeypatch.setattr("sys.argv", [str(example), str(public.locate("foodmart"))])
    if example.suffix == ".py":
        runpy.run_path(str(example), run_name="__main__")
    else:
        assert main(["--demo", str(example)]) == 0, capsys.readouterr().err
    assert capsys.readouterr().out


def test_the_reference_is_current():
    assert (ROOT / "docs/reference.md").read_text(encoding="utf-8") == dmql.reference.page()


def printed_by(script, con):
    screen = io.StringIO()
    printer = Printer(screen, "table")
    with redirect_stderr(screen):
        for result in con.results(script):
            printer.show(result)
    return screen.getvalue()


def assert_shows(printed, promised):
    remaining = (line.rstrip() for line in printed.splitlines())
    for line in promised.splitlines():
        if line.strip() not in ("", "..."):
            assert line.rstrip() in remaining, f"{line!r} is missing or misplaced in\n{printed}"


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"))
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", own.lower()).replace(" ", "-") for own in titles]
            assert anchor in slugs, f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [own.name for own in ROOT.glob("docs/*.md") if f"(docs/{own.name})" not in readme] == []


def test_the_walk_through_adds_a_kind():
    page = (ROOT / "docs/extending.md").read_text(encoding="utf-8")
    Path("concentration.py").write_text(BLOCK.search(page)["code"], encoding="utf-8")
    statement = re.search(r"^MINE CONCENTRATION .*", page, re.MULTILINE)[0]
    sales = "(VALUES (1, 5), (1, 3), (1, 3), (1, 1), (2, 9), (2, NULL)) t(store_id, revenue)"
    program = f"""
import dmql.tasks
dmql.tasks.__path__.append(".")
print(dmql.query({statement.replace("sales", sales)!r})["count"].to_pylist())"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[2, 1]\n"
