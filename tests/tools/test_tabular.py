"""Reading tables as people save them."""

from argparse import Namespace

import pytest

from rankeye_tools.tabular.examples import read_examples
from rankeye_tools.tabular.table import TableError

CLEAN = "Flow rate,temp,kind\n1040,2.5,007\n-3,0.125,NA\n7,1.234,007\n"
VALUES = [1040, 2.5, -3, 0.125, 7, 1.234]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def call(content, task=None, **options):
        path = tmp_path / "t.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        defaults = {"target": "kind", "group": None, "ignore": [], "decimal": None, "encoding": None}
        return read_examples(Namespace(table=str(path), **defaults | options), task)

    return call


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        GERMAN,
        "sep=;\n" + GERMAN.replace("1040", "1.040"),
        GERMAN.replace("1040", "1\u202f040").replace(";", "\t"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", " | "),
        CLEAN.replace("Flow rate", '"Flow rate"').replace(",", "   "),
        CLEAN.replace("1040", '"1,040"').replace("-3", "−3").replace("2.5", "２．５"),
        CLEAN.replace("2.5", '"2,5"').replace("0.125", '"0,125"').replace("1.234", '"1,234"'),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", ",,\n,,,,\n\n"),
        'Readings by kind of 5" pipe\nExported,2024,12\nkind,,\n\n' + CLEAN + "# the end",
        CLEAN.replace("Flow rate,temp,kind", '"Flow\nrate", temp , KIND ').replace(",NA", ", NA "),
        CLEAN.replace("-3", "Flow rate,temp,kind\n-3"),
        ",Flow rate,temp,kind\n0,1040,2.5,007\n1,-3,0.125,NA\n2,7,1.234,007",
        "kind,when,Flow rate,temp\n007,2024-01-02 10:00,1040,2.5\nNA,,-3,0.125\n007,later,7,1.234",
    ],
)
def test_each_way_of_saving_gives_the_same_examples(read, content):
    examples = read(content)
    assert (examples.columns, list(examples.values)) == (["Flow rate", "temp"], VALUES)
    assert examples.labels == ["007", "NA", "007"]


@pytest.mark.parametrize("footer", ["Average,6.5,1.5", "Summe,78,18"])
def test_a_row_of_totals_is_left_out_and_named(read, footer):
    examples = read("day,x,kind\n" + "".join(f"May {n},{n},{n % 4}\n" for n in range(1, 13)) + footer)
    assert (list(examples.values), len(examples.labels)) == (list(range(1, 13)), 12)
    assert "t.csv: row 14 is left out" in examples.notes[-1]


def test_a_row_of_units_is_left_out_and_named(read):
    examples = read(CLEAN.replace("kind\n", "kind\nl/h,°C,\n"))
    assert list(examples.values) == VALUES and "row 2 is left out" in examples.notes[0]


def test_a_column_that_is_left_out_shows_why(read):
    assert "'wet' is left out: '45%' is not a number" in read("x,wet,kind\n1,45%,a\n2,50%,b\n").notes[0]


@pytest.mark.parametrize(
    ("name", "step", "kept"),
    [("Time (s)", 1, False), ("timestamp_ms", -1, False), ("time", 7, True), ("dose", 1, True)],
)
def test_a_clock_is_not_learnt_from(read, name, step, kept):
    rows = [[n % 3, 1e9 + (step * n + (step < 0) * 19) % 20, -n % 4] for n in range(20)]
    examples = read(f"x,{name},y,kind\n" + "".join(f"{a},{b},{c},on\n" for a, b, c in rows))
    assert examples.columns == (["x", name, "y"] if kept else ["x", "y"])
    assert list(examples.values) == [value for row in rows for value in row[:: 1 if kept else 2]]
    assert bool(examples.notes) != kept


def test_labels_that_may_be_one_are_named(read):
    (note,) = read("x,kind\n1,idle\n2,Idle.\n3,a\n4,A\n").notes
    assert "'idle' and 'Idle.'" in note


def test_a_spreadsheets_blank_rows_do_not_count_against_the_limit(read, monkeypatch):
    monkeypatch.setattr("rankeye_tools.tabular.examples.MAX_ROWS", 10)
    assert list(read(CLEAN + ",,\r\n" * 500).values) == VALUES


def test_labels_that_look_alike_are_one(read):
    assert set(read("x,kind\n1,café au\n2,cafe\u0301\xa0au\n3,café  au\0\n").labels) == {"café au"}


def test_libsvm_text(read):
    examples = read("# made by hand\n+1\n-1 qid:3 1:0.5 3:-2e1 # a note\n+1 2:7\n", "classes", target=None)
    assert examples.columns == ["column1", "column2", "column3"]
    assert (list(examples.values), examples.labels) == ([0, 0, 0, 0.5, 0, -20, 0, 7, 0], ["+1", "-1", "+1"])
    assert read("1 0:5 1:6\n2 1:7\n", target=None).columns == ["column0", "column1"]


def test_a_table_without_a_header_or_with_numbers_for_names(read):
    assert list(read("1,2,a\n3,4,b\n", target="column3").values) == [1, 2, 3, 4]
    assert read("400,410,420,kind\n1,2,3,a\n3,4,5,b\n").columns == ["400", "410", "420"]


def test_the_decimal_mark_can_be_stated(read):
    table = "x\tkind\n1,234\ta\n5\tb\n"
    assert list(read(table, decimal="comma").values) == [1.234, 5]
    assert list(read(table, decimal="point").values) == [1234, 5]
    with pytest.raises(TableError, match=r"row 2, column 'x': 1,234 could hold decimals or thousands"):
        read(table)


def test_a_guess_that_proves_wrong_far_down_the_file_is_not_kept(read):
    with pytest.raises(TableError, match=r"2,5 shows that the earlier 1\.040 could"):
        read("x;kind\n" + "1.040;a\n" * 1100 + "2,5;b\n")


@pytest.mark.parametrize(
    ("targets", "quantity"),
    [
        ([0, 1, 2] * 9, False),
        (["001", "002", "003"], False),
        ([0.5, 1.5, 2.5] * 9, True),
        (list(range(30)) * 3, True),
    ],
)
def test_the_target_decides_between_classes_and_a_quantity(read, targets, quantity):
    examples = read("x,kind\n" + "".join(f"1,{target}\n" for target in targets))
    assert (examples.quantities == targets) if quantity else (examples.labels == list(map(str, targets)))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("0.125", ""), "row 3, column 'temp': the cell is empty"),
        (CLEAN.replace("2.5", ""), "row 2, column 'temp': the cell is empty"),
        ("Title\n\n" + CLEAN.replace("NA", " "), "row 5, column 'kind': the cell is empty"),
        (CLEAN.replace("0.125", "nan"), "row 3, column 'temp': 'nan' is not a number"),
        (CLEAN.replace("0.125", "1e999"), "too large"),
        (CLEAN.replace("0.125,", ""), "row 3, .* ends early"),
        (CLEAN.replace("0.125", "0,125"), "row 3 has 4 cells, not 3"),
        ("x,kind\n1,0.5\n2,1.5\n3,NA\n4,2.5\n", "row 4, column 'kind': 'NA' is not a number"),
        (CLEAN.replace("kind", "sort"), "no column is called 'kind'; its columns are Flow rate, temp, sort"),
        (CLEAN.replace("Flow rate", "temp"), "2 columns are called 'temp'"),
        (CLEAN.replace("NA", "é").encode("cp1252"), "--encoding cp1252"),
        (b"PK\3\4....", "save the sheet as CSV"),
        ("", "it is empty"),
        ("x,kind\n", "no rows"),
        ("x,kind\na,a\nb,b\n", "no column of numbers"),
    ],
)
def test_a_fault_is_named(read, content, message):
    with pytest.raises(TableError, match=message):
        read(content)


@pytest.mark.parametrize(
    ("make", "limit"),
    [
        (lambda: "x,kind\n" + "1,a\n" * 1_000_200, "1,000,000 rows"),
        (lambda: "x," * 10_000 + "kind\n", "limit is 10,000"),
        (lambda: "1 999999999999:1\n", "limit is 10,000"),
        (lambda: "1 9000:1\n" * 4000, "30,000,000 values"),
        (lambda: "x" * 2_000_000, "1,048,576 characters"),
        (lambda: "x,kind\n" + "".join(f"1,a{n}\n" for n in range(257)), "limit is 256 classes"),
        (lambda: "x,kind\n" + "".join(f"1,a{n}\n" for n in range(1001)) + "never read", "256 classes"),
    ],
)
def test_limits(read, make, limit):
    content = make()
    with pytest.raises(TableError, match=limit):
        read(content, target="kind" if content.startswith("x") else None)
