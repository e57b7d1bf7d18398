"""The report as a browser shows it, and the command line's other ways to a chart."""

import json
import os
from pathlib import Path

import pytest

from dmql.shell.cli import main
from tests.charts.browser import chromium

pytestmark = pytest.mark.usefixtures("in_empty_folder")

SCRIPT = "</script><script>document.title = 'ran'</script>"
IMAGE = '<img src=x onerror="document.title = 1">'
REPORT = f"""
-- # Sales <b>& more</b>
--
-- One paragraph,
-- with `<code>` in it.
CREATE TABLE baskets AS FROM (VALUES  -- a remark on the code
  (1, $${SCRIPT}$$), (1, '{IMAGE}'), (2, $${SCRIPT}$$), (2, '{IMAGE}'), (3, 'tea'))
  t(basket, item); -- another

/* ## Rules */
MINE RULES RELATED TO item FROM baskets GROUP BY basket WITH count = 2 DISPLAY AS network chart
-- Between two statements of DMQL.
MINE RULES RELATED TO item FROM baskets GROUP BY basket DISPLAY AS scatter plot;

FROM (VALUES ('pear', 10, DATE '2024-02-01', 9007199254740993), ('Zucchini', NULL, 'infinity', 1),
             ('apple', 9, '0999-01-01', 9007199254740992), ('fig', -20, NULL, 2))
     t("<th>name", size, day, id) DISPLAY AS table;
-- The end.
"""
PIE = "FROM (VALUES ('a', 1), ('b', 2)) t(name, size) DISPLAY AS pie chart"


def page_of(script):
    assert main(["-c", script, "-o", "out.html"]) == 0
    return Path("out.html").read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    (folder / "sales.dmql").write_text(REPORT)
    with chromium(folder / "profile") as browser:
        assert main([str(folder / "sales.dmql"), "-o", str(folder / "report.html")]) == 0
        browser.get("about:blank")
        browser.get_log("performance")
        browser.get((folder / "report.html").as_uri())
        yield browser


def texts(page, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map(own => own.textContent)"
    return page.execute_script(script, selector)


def test_it_loads_nothing_and_has_no_errors(page):
    events = (json.loads(entry["message"])["message"] for entry in page.get_log("performance"))
    requests = (own for own in events if own["method"] == "Network.requestWillBeSent")
    assert [own["params"]["request"]["url"] for own in requests] == [page.current_url]
    assert page.get_log("browser") == []


def test_charts_are_drawn_each_with_its_own_gradient(page):
    charts = page.find_elements("css selector", "figure > svg")
    assert [min(chart.size.values()) > 100 for chart in charts] == [True, True]
    ids = page.execute_script("return [...document.querySelectorAll('[id]')].map(own => own.id)")
    assert len(ids) == len(set(ids)) >= 2


def test_markup_in_names_and_values_is_text(page):
    assert page.title == "Sales <b>& more</b>"
    assert len(texts(page, "script")) == 1
    assert not texts(page, "img, b")
    assert SCRIPT in texts(page, "pre")[0]
    assert f"[{IMAGE!r}]" in texts(page, "td")
    assert "<th>name" in texts(page, "th")
    assert any(text.startswith("</script><script>") for text in texts(page, "svg text"))
    assert any(f"{IMAGE} → {SCRIPT}" in text for text in texts(page, "svg title"))


def test_comments_become_prose(page):
    assert texts(page, "main > :not(section)") == [
        "Sales <b>& more</b>",
        "One paragraph, with <code> in it.",
        "Rules",
        "Between two statements of DMQL.",
        "The end.",
    ]
    assert texts(page, "h2") == ["Rules"]
    assert len(texts(page, "pre.statement")) == 4


@pytest.mark.parametrize(
    ("column", "upwards", "downwards"),
    [(1, "afpZ", "Zpfa"), (2, "fapZ", "pafZ"), (3, "apZf", "Zpaf"), (4, "Zfap", "pafZ")],
)
def test_a_click_on_a_heading_sorts(page, column, upwards, downwards):
    table = "section:last-of-type"
    heading = page.find_element("css selector", f"{table} th:nth-child({column}) button")
    for expected in (upwards, downwards, "pZaf"):
        heading.click()
        assert "".join(name[0] for name in texts(page, f"{table} td:first-child")) == expected
    assert page.get_log("browser") == []


def test_a_long_table_says_what_it_leaves_out():
    page = page_of("FROM range(2500) DISPLAY AS table")
    assert page.count("<tr>") == 1 + 1000
    assert "The first 1,000 of 2,500 rows. Sorting orders only these." in page


def test_every_type_can_be_shown():
    script = "SELECT * EXCLUDE (hugeint) FROM test_all_types(); HELP; EXPLAIN SELECT 1"
    assert page_of(script).count("<section>") == 3


def test_only_results_with_a_natural_picture_get_one_unasked():
    assert "<svg" not in page_of("SELECT 1; CREATE TABLE t (a INT, b INT); DESCRIBE t; FROM t")
    assert "<svg" in page_of("FROM (VALUES ('a', 1), ('b', 2)) t(name, size)")


def test_a_log_of_events_is_not_drawn_as_lines():
    log = "SELECT to_timestamp(i // 2) AS time, 'p' || i % 149 AS page, i % 5 AS session"
    assert "<figure>" not in page_of(f"{log}, 200 + i % 3 AS status FROM range(400) t(i)")


def test_a_chart_shows_the_rows_of_its_time():
    mined = "MINE CLUSTERS FROM t WITH k = 2; DROP TABLE t"
    page = page_of(f"CREATE TABLE t AS SELECT range AS x, range % 7 AS y FROM range(50); {mined}")
    assert "\nx: 49\ny: 0</title>" in page


def test_no_password_reaches_the_page():
    page = page_of("""
        -- Once at postgresql://ann:hunter1@db/shop
        SET VARIABLE uri = 'mysql://ann:hunter2@db/shop';
        CREATE SECRET s (TYPE http, BEARER_TOKEN 'hunter3');
        SET VARIABLE link = 'host=db password=hunter4';
        SELECT 1""")
    assert page.count("<section>") == 4
    assert "hunter" not in page


def test_a_failed_script_leaves_the_earlier_report(capsys):
    before = page_of("SELECT 1")
    assert main(["-c", f"SELECT 2; {PIE.replace('pie', 'line')}", "-o", "out.html"]) == 1
    assert "A line chart does not fit this result." in capsys.readouterr().err
    assert Path("out.html").read_text(encoding="utf-8") == before


def test_the_format_html_goes_to_standard_output(capsys):
    page = page_of(PIE)
    assert main(["-c", PIE, "--format", "html"]) == 0
    assert capsys.readouterr().out == page


def test_an_image_holds_the_result_that_asks_for_a_chart(capsys):
    assert main(["-c", f"{PIE}; SELECT 1", "-o", "out.svg"]) == 0
    assert "size by name" in Path("out.svg").read_text(encoding="utf-8")
    assert "Of 2 results, only this was drawn: size by name." in capsys.readouterr().err
    assert main(["-c", "FROM range(30) t(x)", "-o", "out.png"]) == 0
    assert Path("out.png").read_bytes().startswith(b"\x89PNG")
    assert main(["-c", "SELECT 'a'", "-o", "none.png"]) == 1
    assert not Path("none.png").exists()


def test_a_pipe_gets_the_table_and_no_file(capsys):
    assert main(["-c", PIE]) == 0
    printed = capsys.readouterr()
    assert "(2 rows)" in printed.out
    assert "To draw the chart, add -o" in printed.err
    assert not list(Path().iterdir())


@pytest.mark.skipif(os.name != "posix", reason="needs a pty")
def test_a_terminal_gets_the_table_and_a_new_file():
    from tests.terminal import Terminal

    Path("chart-1.svg").write_text("mine")
    terminal = Terminal("-c", PIE, folder=Path.cwd(), width=300)
    screen = terminal.type("", until=".svg")
    terminal.child.close()
    assert "(2 rows)" in screen
    assert f"Chart: {Path('chart-2.svg').resolve()}" in screen
    assert "size by name" in Path("chart-2.svg").read_text(encoding="utf-8")
    assert Path("chart-1.svg").read_text() == "mine"
