"""Which rows of a file are its data: headers of no, one or several rows, and subtotals."""

import random

import pytest

from dmql.errors import Error
from tests.test_files import Reader, short, workbook

pytestmark = pytest.mark.usefixtures("in_empty_folder")


@pytest.fixture
def read(con):
    return Reader(con)


def lines(text):
    return text.replace(" / ", "\n") + "\n"


def cells(text):
    return [tuple(line.split(",")) for line in text.split(" / ")]


def rows_of(table):
    return list(zip(*table.values(), strict=True))


@pytest.mark.parametrize(
    "text",
    [
        "A,tea / A,jam / B,tea",
        "T1,tea / T2,jam",
        "O-9,rare / " + " / ".join(f"O-{n},tea" for n in range(10, 30)),
        "tea,jam / milk,tea / jam,bread",
        "tea / jam / tea",
        "a,b / b,c / c,a",
        "Kansas City,USA,west / Boston,USA,east / Denver,USA,west",
    ],
    ids=short,
)
def test_text_without_a_header_keeps_its_first_row(read, text):
    assert rows_of(read(lines(text))) == cells(text)


@pytest.mark.parametrize(
    "text",
    [
        "basket,item / A,tea / A,jam",
        "fruit,colour / apple,red / plum,red",
        "product,other / tea,other / jam,food",
        "side,A,B / A,draw,win / B,loss,draw",
        "Q1,Q2 / A1,B2 / A2,B1",
        "A1,A2,Play / A11,A21,yes / A12,A22,no",
        "name,age / Ann,unknown / Bob,4 / Cy,5",
        "code,town / A3,Rome / 1,Oslo / 2,Bern",
        "town,size / Rome,large / Oslo,4 / Rome,5",
        "term,definition / term,a word / rule,a law",
        "employee,job / Ann,manager / Bob,employee",
        "person,manager,job / Ann,Di,manager / Bob,Ann,clerk",
        "home,away,winner / Ajax,PSV,home / PSV,AZ,away",
        "animal,kingdom / cat,animal / oak,plant",
        "word,plural / " + " / ".join(f"{own},{own}s" for own in ["word", *"abcdefghij"]),
        *(f"item,size / cap,{own} / shoe,42 / boot,44" for own in ("M", "XL", "GB", "(none)")),
        "size / M / 40 / 42",
        "plan,price / Basic,free / Pro,10 / Team,25",
        "plan,price,seats / Top,custom,unlimited / Pro,10,5 / Team,25,20",
        "user,seen / ann,never / bob,2024-01-05 / cy,2024-02-01",
    ],
    ids=short,
)
def test_a_header_of_one_row(read, text):
    table = read(lines(text))
    assert [tuple(table), *rows_of(table)] == cells(text)


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("shop,a,b,c,d / ,kg,(m),$,%", "shop,a,b,c,d"),
        ("shop,a,b,c,d / text,int,int,int,int", "shop,a,b,c,d"),
        ("shop,a,b,c,d / ,crates,boxes,,", "shop,a,b,c,d"),
        ("shop,Q1,,Q2, / ,n,sum,n,sum", "shop,Q1 n,Q1 sum,Q2 n,Q2 sum"),
        ("shop,Q1,,Q2 / shop,n,sum,n,sum", "shop,Q1 n,Q1 sum,Q2 n,Q2 sum"),
        (",Q1,,Q2, / shop,n,sum,n,sum", "shop,Q1 n,Q1 sum,Q2 n,Q2 sum"),
        ("Sales report / ,2023,,2024, / shop,n,v,n,v", "shop,2023 n,2023 v,2024 n,2024 v"),
        ("shop,In,,Out, / ,2023,2024,2023,2024", "shop,In 2023,In 2024,Out 2023,Out 2024"),
        (",x,x,y,y / ,min,max,min,max / shop,,,,", "shop,x min,x max,y min,y max"),
        ("Who,In,,Out,More / name,a,b,c,d", "name,a,b,c,d"),
        ("shop,a,b,c,d / ,s,°C,hPa,m/s", "shop,a,b,c,d"),
    ],
    ids=short,
)
def test_a_header_of_several_rows(read, header, names):
    table = read(lines(f"{header} / Rome,1,2,3,4 / Oslo,5,6,7,8"))
    assert list(table) == names.split(",")
    assert rows_of(table) == [("Rome", 1, 2, 3, 4), ("Oslo", 5, 6, 7, 8)]


@pytest.mark.parametrize(
    "text", ["Kansas City,Missouri / Boston,Maine", "home,product / home,search / search,help"]
)
def test_a_header_that_may_be_data_is_reported(read, text):
    read(lines(text))
    assert "the first row is a header" in read.said


def test_groups_above_names_of_text(read):
    table = read(lines("From,,To, / name,city,name,city / Ann,Rome,Bob,Oslo"))
    assert list(table) == ["From name", "From city", "To name", "To city"]
    assert rows_of(table) == [("Ann", "Rome", "Bob", "Oslo")]


@pytest.mark.parametrize(
    ("text", "cause", "sizes"),
    [
        (
            "Ann,Rome / Bob,Oslo / Cy,Rome",
            "header or data",
            {"header = false": 3, "header = true": 2},
        ),
        ("Kansas City,USA / Boston,USA / Lyon,France", "header or data", {"header = false": 3}),
        ("tea,jam / milk,eggs / tea,jam", "header or data", {"header = false": 3}),
        ("name,score,score / Ann,ill,late / Bob,4,5 / Cy,5,6", "of the header", {"header = 1": 3}),
        ("green tea / jam,green tea / milk,eggs", "title or part", {"skip = 1": 1}),
        (
            "q1,q2 / Who?,How old? / Ann,4 / Bob,5",
            "of the header",
            {"header = 2": 2, "header = 1": 3},
        ),
        (
            "firm,n / a,5 / b,4 / Total,9 / c,1",
            "too few",
            {"totals = false": 3, "totals = true": 4},
        ),
        ("shop,n / a,5 / b,4 / Subtotal,4.5 / c,1", "not all", {"totals = false": 3}),
        ("shop,n / N,9 / a,5 / b,4 / S,3 / c,1 / d,2 / Total,12", "no label", {"totals = true": 7}),
    ],
    ids=short,
)
def test_a_true_doubt_is_an_error_that_names_what_settles_it(read, text, cause, sizes):
    with pytest.raises(Error, match=cause) as raised:
        read(lines(text))
    for option, size in sizes.items():
        assert option in raised.value.hint
        assert len(rows_of(read(lines(text), option))) == size


NORTH, SOUTH = "N,tea,2024,1.5 / N,jam,2024,2 / N,rye,2024,4", "S,tea,2024,7 / S,jam,2024,1"


@pytest.mark.parametrize(
    "text",
    [
        f"{NORTH} / N Total,,,7.5 / {SOUTH} / S Total,,,8 / Grand Total,,,15.5",
        f"{NORTH} / N,Subtotal,2024,7.5 / ,,, / {SOUTH} / S,Subtotal,2024,8",
        f"{NORTH} / Total:,,,7.5 / {SOUTH} / Total:,,,8 / ,,, / Source: the till,,,",
        f"{NORTH} / ,,,7.5 / ,,, / {SOUTH} / ,,,8 / Total,,,15.5",
        f"{NORTH} / N,,,7.5 / {SOUTH} / S,,,8",
        f"{NORTH} / Subtotal,,,7.5 / {SOUTH}",
        f"Total N,,,7.5 / {NORTH} / Total S,,,8 / {SOUTH} / Total,,,15.5",
        f"{NORTH} / N Ergebnis,,,7.5 / {SOUTH} / S Ergebnis,,,8 / Gesamtergebnis,,,15.5",
        f"Total,,,15.5 / {NORTH} / {SOUTH}",
        f"{NORTH} / N Total,,,7.5 / {SOUTH} / S Total,,,8 / Total,all,,15.5",
    ],
    ids=short,
)
def test_subtotals_are_left_out(read, text):
    table = read(lines(f"region,item,year,sales / {text}"))
    assert "of totals, such as" in read.said
    assert rows_of(table) == [
        (*row[:2], 2024, float(row[3])) for row in cells(f"{NORTH} / {SOUTH}")
    ]


@pytest.mark.parametrize(
    "text",
    [
        "name,age / ,withheld / Bob,4 / Cy,5",
        "name,score,score / Ann,ill,ill / Bob,4,5 / Cy,5,6",
        "name,a,b, / Ann,ill,late,why / Bob,4,5, / Cy,5,6,",
        "name,note, / Ann,new customer,call / Bob,old,mail",
        "name,born,,died / Ann,1950,1971,2020 / Bob,1940,1969,2010 / Cy,1970,1990,",
        "unit,parent,n / N,Sales,2 / S,Sales,3 / E,Sales,5 / Sales,,10 / A,IT,3 / B,IT,4 / IT,,7",
        "name,comment,n / Ann,a,1 / Bob,b,1 / Cy,c,1 / Di,,3 / Ed,d,2 / Flo,e,2 / Gus,,4",
        "memo,amount,fee / a,3,1 / b,4,0 / ,9,1 / c,5,0 / d,6,0 / e,1,0 / ,8,0",
        "day,memo,n / Mo,a,1 / Tu,b,2 / Tu,,3 / We,a,1 / Th,b,1 / Fr,b,1 / Fr,,3",
        "id,try,note / " + " / ".join(f"{n},1,a / {n},2,b / {n},3," for n in "ABCD"),
        "id,code,memo,n / "
        + " / ".join(f"{n},40,a,{n} / {n},22,b,1 / {n},11,,{n + 1}" for n in (4, 5, 6)),
        "shop,n / a,0 / b,0 / Total,0 / c,0",
        "firm,country,n / BP,FR,5 / Total,FR,5 / Total,UK,8 / Eni,FR,3",
        "account,memo,n / A,a,5 / A,b,5 / A,,20 / B,c,10 / B,,20",
        "product,n / tea,1 / jam,2 / Colgate Total,3 / rye,1",
        "product,n / a,1 / b,1 / c,1 / d,1 / e,1 / Colgate Total,5 / f,2",
        "product,n / a,1 / b,1 / Colgate Total,2 / c,1 / d,1 / Colgate Total,2",
        "product,n / a,1 / b,1 / Colgate Total,2 / c,1 / Total Yoghurt,1",
        "item,order,price / rye,1,3 / oat,1,2 / Total Yoghurt,2,4 / Colgate Total,2,6",
        "firm,rank / Shell,1 / BP,2 / Total,3 / Eni,4",
        "test,value / HDL,50 / LDL,100 / VLDL,30 / Total cholesterol,180 / Glucose,90",
        "operation,n / Subtotal gastrectomy,12 / Total gastrectomy,30 / Bypass,8",
        "field,width / id,8 / subtotal,10 / tax,10 / total,12",
    ],
    ids=short,
)
def test_data_that_resembles_a_header_or_a_subtotal_is_kept(read, text):
    firsts = [str(row[0] or "") for row in rows_of(read(lines(text)))]
    assert firsts == [row[0] for row in cells(text)[1:]]


@pytest.mark.parametrize("item", ["Total Fitness,0", "Colgate Total,0", "rounded,0.4"])
def test_a_label_beside_a_gap_marks_the_subtotals(read, item):
    text = f"N,a,10 / N,b,20 / N Total,,30 / S,{item} / S,c,6 / S,d,6 / S Total,,12"
    assert read(lines(f"region,item,n / {text}"))["item"] == [
        "a",
        "b",
        item.split(",")[0],
        "c",
        "d",
    ]


def test_a_given_footer_keeps_the_last_total(read):
    text = lines("shop,n / a,1 / b,2 / c,4 / d,8 / e,16 / Total,31")
    assert read(text)["shop"] == [*"abcde"]
    assert read(text, "footer = 0")["shop"] == [*"abcde", "Total"]


def test_a_group_of_zeros_has_a_subtotal_too(read):
    table = read(lines("shop,n / a,0 / b,0 / Total,0 / c,1 / d,2 / Total,3 / e,4 / Total,4"))
    assert table["shop"] == [*"abcde"]


def test_nested_subtotals_of_long_groups_in_text_and_in_a_workbook(read):
    draw, details, report = random.Random(0), [], [("year", "shop", "sales")]
    for year in (2023, 2024):
        for shop, size in (("a", 250), ("b", 1), ("c", 40)):
            group = [(year, shop, draw.randint(-99, 999) / 4) for _ in range(size)]
            details += group
            report += [*group, (None, f"{shop} Total", sum(row[2] for row in group))]
        report.append((f"{year} Total", None, sum(row[2] for row in details if row[0] == year)))
    text = "".join(f"{a or ''};{b or ''};{str(c).replace('.', ',')}\n" for a, b, c in report)
    assert rows_of(read(text)) == details
    assert rows_of(read(workbook(A=report), name="a.xlsx")) == details


def test_products_named_total_and_rows_without_text_are_data(read):
    draw = random.Random(0)
    items = ["Colgate Total", "Total", "tea", "jam", None]
    rows = [(draw.choice(items), draw.randint(1, 3)) for _ in range(500)] + [(None, 2)]
    assert rows_of(read("item,n\n" + "".join(f"{a or ''},{b}\n" for a, b in rows))) == rows
    assert not read.said
