"""The shell, driven through a terminal. Most tests share one process."""

import json
import os
import re
import shlex
import stat
import sys

import pytest

if os.name != "posix":
    pytest.skip("needs a pseudo-terminal", allow_module_level=True)

from tests.terminal import ALT_ENTER, CTRL_C, CTRL_D, CTRL_R, ENTER, TAB, UP, Terminal, pasted

LONG = "SELECT count(*) FROM range(100000000000) WHERE hash(range) = 0"
ORDERS = "Order No,Product\n" + "".join(
    f"{order},{item}\n"
    for order in range(60)
    for item in (["tea", "scones"], ["chips", "salsa"], ["tea", "jam"])[order % 3]
)
# It stands for less, and says how many lines it was given.
PAGER = shlex.join([sys.executable, "-Sc", "import sys; print('paged', len(list(sys.stdin)))"])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shell")
    (folder / "orders.csv").write_text(ORDERS)
    (folder / "history").write_text(json.dumps("SELECT 'from last\ntime';") + "\n")
    (folder / "history").chmod(0o644)
    return folder


@pytest.fixture(scope="module")
def started(folder):
    variables = {"DMQL_HISTORY": str(folder / "history"), "DMQL_PAGER": PAGER}
    with Terminal("orders.csv", folder=folder, **variables) as terminal:
        terminal.greeting = terminal.prompt()
        terminal.first_recalled = terminal.type(UP, until="dmql> MINE").splitlines()[-1]
        yield terminal


@pytest.fixture
def shell(started):
    started.clear()
    return started


def test_the_greeting_offers_a_statement_that_finds_rules(shell):
    statement = 'MINE ASSOCIATIONS RELATED TO Product FROM orders GROUP BY "Order No";'
    assert "orders  120 rows  Order No, Product" in shell.greeting
    assert statement in shell.greeting
    assert shell.first_recalled == f"dmql> {statement}"
    assert re.search(r"chips +=> salsa +20 .* 3\.0 +█", shell.run(statement))


def test_a_statement_ends_at_a_semicolon_or_an_empty_line(shell):
    shell.type(f"SELECT 'a;{ENTER}{ENTER}b' AS text;{ENTER}")
    shell.prompt(until=r"a;\n\nb")
    shell.type(f"SELECT 6 * 7{ENTER}{ENTER}")
    shell.prompt(until="42")


def test_alt_enter_breaks_a_line_after_a_semicolon(shell):
    screen = shell.type(f"SELECT 1;{ALT_ENTER}SELECT 2;", until="  ... SELECT 2;")
    assert "row" not in screen


def test_it_carries_on_after_errors_and_help(shell):
    shell.run("SELECT nothing;", until="Error: ")
    assert shell.cell("Error: ").fg == "red"
    shell.run(".nonsense", until="There is no command named .nonsense.")
    shell.run(".help", until=".timer")
    shell.run("help lift", until="ASSOCIATIONS")


def test_tab_completes_in_context(shell):
    shell.type(f"mine itemse{TAB}", until="mine itemsets")
    shell.type(f" rel{TAB}", until="related to")
    shell.type(f" pro{TAB}", until="related to Product")
    shell.type(f" from o{TAB}", until="from orders")
    shell.type(f" group by ord{TAB}", until='group by "Order No"')
    shell.type(" with min_", until="min_length")  # in the menu, which comes unasked
    shell.type(f"length 2;{ENTER}")
    shell.prompt(until="[chips, salsa]")


def test_a_new_table_is_completed(shell):
    shell.run('CREATE TABLE zebras AS SELECT 1 AS "縞\x1b[2J";')
    shell.type(f"SELECT * FROM zeb{TAB}", until="FROM zebras")
    screen = shell.type(f" WHERE {TAB}", until=r"\u001b[2J")
    assert "CREATE TABLE zebras" in screen  # The name did not clear it.


def test_keywords_and_strings_are_highlighted(shell):
    shell.type(pasted("SELECT plain, 'FROM' -- remark"), until="remark")
    shell.wait_until(lambda: shell.cell("SELECT").bold)
    assert shell.cell("FROM").fg == "green"
    assert shell.cell("remark").italics
    assert (shell.cell("plain").fg, shell.cell("plain").bold) == ("default", False)


def test_history_is_searched_across_sessions(shell):
    shell.type(f"{CTRL_R}from last", until="time';")
    shell.type(ENTER + ENTER)
    shell.prompt(until=r"from last\ntime")


def test_history_is_private_and_holds_no_password(shell, folder):
    shell.run("SELECT 'postgresql://ann:hunter2@db/shop' AS uri;")
    saved = (folder / "history").read_text()
    assert "postgresql://ann@db/shop" in saved
    assert "hunter2" not in saved
    assert stat.S_IMODE((folder / "history").stat().st_mode) == 0o600
    shell.clear()
    assert "hunter2" not in shell.type(UP, until="ann@db")


def test_a_paste_waits_for_enter_and_then_runs_every_statement(shell):
    screen = shell.type(pasted("SELECT 40 + 2;\r\n\tSELECT upper(‘it’s’);\r\n"), until="upper")
    assert "42" not in screen
    shell.type(ENTER)
    assert "42" in shell.prompt(until="IT’S")


def test_long_work_shows_progress_and_ctrl_c_stops_only_that(shell):
    shell.type(pasted(f"CREATE TABLE kept AS SELECT 6 * 7; {LONG};") + ENTER)
    shell.wait_until(lambda: re.search(r"\d+%  about .* left", shell.cursor_line))
    shell.type(CTRL_C)
    assert "%" not in shell.prompt(until="Interrupted.")
    shell.run("FROM kept;", until="42")


def test_ctrl_c_discards_the_input(shell):
    shell.type(f"SELECT 'open{ENTER}typed", until="typed")
    shell.type(CTRL_C)
    shell.prompt()
    shell.run("SELECT 6 * 7;", until="42")


def test_a_long_result_fits_and_more_pages_all_of_it(shell):
    screen = shell.run("FROM range(1000);")
    assert screen.startswith("dmql> FROM range(1000);")
    assert "(1,000 rows; the first and last 16 are shown; .more shows all)" in screen
    shell.run(".more", until="paged 1003")


def test_what_is_longer_than_the_screen_is_paged(shell):
    shell.run(".format csv", until=".format csv")
    try:
        shell.run("FROM range(100);", until="paged 101")
    finally:
        shell.run(".format table", until=".format table")


def test_results_follow_the_size_of_the_terminal(shell):
    wide = "SELECT repeat('漢', 30) AS text, 1 AS n FROM range(2);"
    assert "漢" * 30 in shell.run(wide)
    shell.resize(30, 40)
    try:
        shell.clear()
        rows = [line for line in shell.run(wide).splitlines() if line.endswith(" 1")]
        assert rows == ["漢" * 13 + "   1"] * 2
    finally:
        shell.resize(100, 40)


def test_no_color_and_leaving():
    with Terminal(NO_COLOR="1") as terminal:
        assert "There are no tables yet." in terminal.prompt()
        terminal.run("SELECT nothing;", until="Error")
        terminal.run(".timer off", until="off")
        assert "Time" not in terminal.run("SELECT 'a' AS k, NULL AS n;", until="(1 row)")
        terminal.type(CTRL_D)
        assert terminal.exit_status() == 0
    codes = re.findall(r"\x1b\[([\d;]*)m", terminal.received)
    assert {code for own in codes for code in own.split(";")} <= {"", "0", "1", "7"}


def test_a_dumb_terminal_gets_the_tour_and_no_escape_sequences():
    with Terminal("--demo", TERM="dumb") as terminal:
        terminal.prompt(until="Try one of these:")
        assert "DRILL THROUGH" in terminal.received
        terminal.type("SELECT 'open\n", until="  ...")
        terminal.type(CTRL_C)
        terminal.prompt()
        terminal.type("SELECT 'unclosed\n\n\n", until="Error: ")
        terminal.type("SELECT city\nFROM stores\n\n", until="Portland")
        terminal.type("QUIT;\n")
        assert terminal.exit_status() == 0
    assert "\x1b" not in terminal.received


def test_a_script_shows_progress_beside_its_redirected_results(tmp_path):
    script = f"SELECT ['a'] AS antecedent, ['b'] AS consequent; {LONG}"
    command = shlex.join([sys.executable, "-m", "dmql", "-c", script])
    with Terminal(command=["sh", "-c", f"exec {command} > {tmp_path}/out"]) as terminal:
        terminal.wait_until(lambda: "%" in terminal.cursor_line)
        terminal.type(CTRL_C)
        assert terminal.exit_status() == 130
    assert terminal.text == "Interrupted."
    assert (tmp_path / "out").read_text().splitlines()[2:] == ["[a]         [b]", "(1 row)"]
