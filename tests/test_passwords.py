"""No way to write a secret gets it into a report or the shell's history."""

import pytest

from dmql.display.report.prose import lines_between
from dmql.passwords import may_hold_secret, publishable, without_passwords


@pytest.mark.parametrize(
    "statement",
    [
        "ATTACH 'host=h password = hunter user=u' AS p (TYPE postgres)",
        "ATTACH 'host=h password=''a hunter'' user=u' AS p",
        "ATTACH 'x.db' (ENCRYPTION_KEY $k$hunter$k$)",
        "SET s3_secret_access_key = E'hunter'",
        "SET s3_session_token = 'a hunter'",
        "CREATE SECRET (TYPE s3, SECRET $$hunter$$)",
        'CREATE OR REPLACE TEMP SECRET s (SECRET "hunter", TYPE s3)',
        "CREATE SECRET (TYPE postgres, PASSWORD hunter)",
        "CREATE SECRET (TYPE postgres, PASSWORD 'a); hunter')",
        "CREATE SECRET (TYPE http, EXTRA_HTTP_HEADERS MAP {'Authorization': 'Bearer hunter'})",
        "PRAGMA add_parquet_key('k', 'hunter')",
        "FROM 'https://example.org/x.csv?sv=1&sig=hunter'",
        "FROM 's3://b/x.csv?s3_secret_access_key=hunter'",
        "DEFINE WAREHOUSE w AS 'postgresql://u:hunter@h/d'",
        "SELECT 1 -- password = hunter\n+ 1",
    ],
)
def test_secrets_are_kept_out(statement):
    assert "hunter" not in publishable(statement)
    entry = without_passwords(statement)
    assert "hunter" not in entry or may_hold_secret(entry)


def test_a_secret_that_is_commented_out_over_lines():
    gap = "-- CREATE SECRET (TYPE s3,\n--   SECRET 'hunter');\n-- Sales fell.\n"
    assert lines_between(gap) == ["CREATE SECRET (TYPE s3,***);", "Sales fell."]


def test_ordinary_statements_stay_as_they_are():
    for statement in ("FROM words WHERE token = 'the'", "CREATE TABLE secret (a INT)"):
        assert publishable(statement) == statement
