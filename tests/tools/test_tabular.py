"""Reading tables as people and loggers save them."""

from types import SimpleNamespace

import numpy as np
import pytest

from rankeye_tools.tabular.files import list_logs
from rankeye_tools.tabular.logs import Wanted, read_logs
from rankeye_tools.tabular.table import TableError, TableFormat

CLEAN = "Flow rate,temp,kind\n1040,2.5,007\n-3,0.125,NA\n7,1.234,007\n"
VALUES = [1040, 2.5, -3, 0.125, 7, 1.234]
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def call(content, task=None, target="kind", keep=(), **form):
        path = tmp_path / "t.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        notes = []
        log = read_logs([str(path)], Wanted(task, target, None, keep, TableFormat(**form)), notes.append)
        answers = (log.quantities if log.labels is None else log.labels)[log.good].tolist()
        found = {"values": log.x[log.good].ravel().tolist(), "labels": answers, "quantities": answers}
        return SimpleNamespace(columns=log.columns, notes=notes, codes=log.codes, **found)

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
        CLEAN.replace("-3", "(3)"),
        CLEAN.replace("-3", "3.0-"),
        CLEAN.replace("\n", "\x1b[0m\n\x1b[0;32m"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", ",,\n,,,,\n\n"),
        'Readings by kind of 5" pipe\nExported,2024,12\nkind,,\n\n' + CLEAN + "# the end",
        CLEAN.replace("Flow rate,temp,kind", '"Flow\nrate", temp , KIND ').replace(",NA", ", NA "),
        CLEAN.replace("-3", "Flow rate,temp,kind\n-3"),
        ",Flow rate,temp,kind\n0,1040,2.5,007\n1,-3,0.125,NA\n2,7,1.234,007",
        "kind,when,Flow rate,temp\n007,2024-01-02 10:00,1040,2.5\nNA,,-3,0.125\n007,later,7,1.234",
        CLEAN.replace("kind\n", "kind\nl/h,°C,\n"),
        '"TOA5","Shed","CR1000","1"\n' + CLEAN.replace("kind\n", 'kind\n"l/h","C",""\n"Avg","Avg","Smp"\n'),
        'Flow rate,temp,kind\n"1",1040,2.5,007\n"2",-3,0.125,NA\n"3",7,1.234,007',
        "Flow rate,temp,kind\n1,1040,2.5,007\n2,-3,0.125,NA\n3,7,1.234,007",
        *(
            "".join(prefix + line for line in CLEAN.splitlines(keepends=True))
            for prefix in ("09:00:01.004 -> ", "[2026-03-01 09:00:01] ", "9:00:01.5 > ")
        ),
        CLEAN.replace("\n", "\n09:00:01 ", 3),
        'note,Flow rate,temp,kind\n"two\nlines",1040,2.5,007\n5" pipe,-3,0.125,NA\n,7,1.234,007',
    ],
)
def test_each_way_of_saving_gives_the_same_examples(read, content):
    examples = read(content)
    assert (examples.columns, list(examples.values)) == (["Flow rate", "temp"], VALUES)
    assert examples.labels == ["007", "NA", "007"]


@pytest.mark.parametrize(
    "banner", ["Shed report,,\n,,", "gain 2 4", "Offsets: -12, 4, 33, 1", "Offsets: 1 2 3\nready"]
)
def test_a_banner_above_rows_without_a_header_is_passed_over(read, banner):
    examples = read(banner + "\n" + "1,5,2\n4,3,9\n2,8,1\n" * 9, "value", "column3")
    assert examples.values == [1, 5, 4, 3, 2, 8] * 9


RNG = np.random.default_rng(0)
N = np.arange(200)
NOISE = RNG.normal(20, 2, 200).round(2)


def log_with(column, name="c"):
    rows = zip(NOISE, column, np.where(N < 100, "off", "on"), strict=True)
    return f"x,{name},kind\n" + "".join(f"{x},{c},{kind}\n" for x, c, kind in rows)


@pytest.mark.parametrize("total", [np.sum, np.mean])
def test_a_row_of_totals_is_left_out_and_named(read, total):
    examples = read(log_with(NOISE[::-1]) + f"{total(NOISE)},{total(NOISE)},Summe")
    assert len(examples.labels) == 200 and "t.csv: row 202 sums up" in examples.notes[-1]


def test_a_column_that_is_left_out_shows_why(read):
    assert "'wet' is left out: 'dry' is not a number" in read("x,wet,kind\n1,dry,a\n2,damp,b\n").notes[0]


def test_a_unit_after_each_reading_is_passed_over_and_another_is_a_bad_row(read):
    rows = "".join(f"{x} V,{x * 2}%,{n % 2}A\n" for n, x in enumerate(NOISE[:9]))
    examples = read(f"u,wet,kind\n{rows}900 mV,40%,0A\n")
    assert examples.values == np.outer(NOISE[:9], [1, 2]).ravel().tolist() and examples.labels[:2] == [
        "0A",
        "1A",
    ]
    assert "'900 mV' is not a number" in examples.notes[0]


def test_codes_of_a_digit_and_a_letter_cost_no_rows(read):
    rows = "".join(f"{n % 8}{'AAAAAAB'[n // 20 % 7]},{x},{n % 2}\n" for n, x in enumerate(NOISE))
    examples = read("room,x,kind\n" + rows + "3B,20,0\n" * 5)
    assert examples.columns == ["x"] and len(examples.labels) == len(NOISE) + 5


def test_a_whole_number_is_one_class_with_or_without_its_point(read):
    assert read("x,kind\n1,1\n5,1.0\n2,01\n3,1.10\n4,1.1\n", "classes").labels == [
        "1",
        "1",
        "01",
        "1.10",
        "1.1",
    ]


CLOCKS = {
    "frame": N,
    "Zeit": (0.25 * N + RNG.normal(0, 0.01, 200)).round(3),
    "left": 5000 - 20 * N,
    "seq": N % 64,
    "second": N // 10,
    "ts": 1.7e9 + RNG.exponential(30, 200).cumsum(),
    "millis": RNG.integers(1, 900, 200).cumsum(),
    "Unnamed: 0": RNG.permutation(200),
    "rain": 0 * N,
    "rounded": (N / 30).round(2),
    "tenths": (N / 25).round(1),
}
READINGS = {
    "time": RNG.uniform(0, 9, 200).round(2),
    "energy": RNG.exponential(1, 200).cumsum().round(2),
    "warming": (60 - 40 * np.exp(-N / 50)).round(2),
    "level": (N / 10 + RNG.normal(0, 0.2, 200)).round(1),
    "gear": N // 50,
    "curve": (20 + N / 20 + N**2 / 2e4).round(4),
    "ramp": (N / 20 + np.random.default_rng(0).normal(0, 0.025, 200)).round(3),
    "stopped": np.where(N < 5, 0, 1500 + NOISE),
    "rpm": np.where(N < 100, 0, RNG.integers(1190, 1210, 200)),
    "dead": np.where(N < 100, -9999, NOISE),
    "cold": np.where(N == 7, -10, RNG.normal(0, 4, 200).round()),
}


@pytest.mark.parametrize("name", [*CLOCKS, *READINGS])
def test_a_column_is_judged_by_its_values(read, name):
    examples = read(table := log_with((CLOCKS | READINGS)[name], name))
    assert (examples.columns, len(examples.labels)) == (["x", name] if name in READINGS else ["x"], 200)
    assert any(f"{name!r} is left out" in note for note in examples.notes) == (name in CLOCKS)
    assert read(table, keep=[name]).columns == ["x", name]


@pytest.mark.parametrize("name", ["energy", "warming", "curve"])
def test_an_uneven_clock_goes_where_it_would_stand_in_for_real_readings(read, name):
    rows = zip(NOISE + 6 * (N < 100), READINGS[name], N < 100, strict=True)
    examples = read("x,c,kind\n" + "".join(f"{x},{c},{kind}\n" for x, c, kind in rows))
    assert examples.columns == (["x"] if name == "energy" else ["x", "c"])


def test_a_clock_that_restarts_with_each_short_file_is_left_out(tmp_path):
    for n, rows in enumerate(NOISE.reshape(40, 5)):
        (tmp_path / f"{('idle', 'busy')[n % 2]}-{n}.csv").write_text(
            "t,x\n" + "".join(f"{16 * t},{x}\n" for t, x in enumerate(rows))
        )
    (tmp_path / "notes.txt").write_text("Recorded in the shed.\n")
    notes = []
    log = read_logs([str(tmp_path)], Wanted(None), notes.append)
    assert (log.columns, set(log.labels), len(log.x)) == (["x"], {"idle", "busy"}, 200)
    assert "notes.txt" in notes[0] and "passed over" in notes[0]


def test_files_come_in_counting_order_and_folders_name_their_class(tmp_path):
    for path in "a/on/10.csv", "a/on/9.csv", "a/off/1.csv", "a/off/photo.jpg", "a/off/.1.csv":
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).touch()
    found = [(file.path[len(str(tmp_path)) :], file.label) for file in list_logs([str(tmp_path)])]
    assert found == [("/a/off/1.csv", "off"), ("/a/on/9.csv", "on"), ("/a/on/10.csv", "on")]


@pytest.mark.parametrize(
    "code",
    ["-200", "-9999", "-273.15", "4095", "999.9", "65535", "-127", "4.1e7", "nan", "ovf", "", "#N/A", '"7'],
)
def test_no_reading_is_not_learnt_and_its_rows_are_listed(read, code):
    column = [code if n in (0, 41, 150) else value for n, value in enumerate(NOISE[::-1])]
    examples = read(log_with(column))
    assert len(examples.labels) == 197 and 10 < min(examples.values) < max(examples.values) < 30
    assert [note.split("row ")[1].split()[0].strip(",") for note in examples.notes[-3:]] == ["2", "43", "152"]


def test_many_bad_rows_are_an_error_and_a_column_that_is_mostly_missing_is_left_out(read):
    with pytest.raises(TableError, match=r"column 'c': .*--ignore 'c' \(60 of 200 rows are bad"):
        read(log_with(np.where(N % 10 < 3, -9999, NOISE)))
    assert read(log_with(np.where(N % 10 < 9, -200, NOISE))).columns == ["x"]


def test_a_damaged_label_is_no_class(read):
    table = log_with(NOISE).encode().replace(b"off\n", b"of\n", 1).replace(b"on\n", b"\xffn\n", 1)
    assert set(read(table).labels) == {"off", "on"}


def test_spellings_of_one_word_are_one_class(read):
    examples = read("x,kind\n1,IDLE.\n5,idle\n2,idle\n3,a\n4,A\n9,AaBb\n7,aabb\n")
    assert examples.labels == ["idle", "idle", "idle", "a", "A", "AaBb", "aabb"]
    assert examples.notes[0].endswith("'IDLE.' is taken as 'idle'")


def test_a_spreadsheets_blank_rows_do_not_count_against_the_limit(read, monkeypatch):
    monkeypatch.setattr("rankeye_tools.tabular.logs.MAX_ROWS", 10)
    assert list(read(CLEAN + ",,\r\n" * 500).values) == VALUES


def test_labels_that_look_alike_are_one(read):
    assert set(read("x,kind\n1,café au\n2,cafe\u0301\xa0au\n3,café  au\0\n").labels) == {"café au"}


def test_libsvm_text(read):
    examples = read("# made by hand\n+1\n-1 qid:3 1:0.5 3:-2e1 # a note\n+1 2:7\n", "classes", target=None)
    assert examples.columns == ["column1", "column2", "column3"]
    assert (list(examples.values), examples.labels) == ([0, 0, 0, 0.5, 0, -20, 0, 7, 0], ["+1", "-1", "+1"])
    assert read("1 0:5 1:6\n2 1:7\n", "classes", target=None).columns == ["column0", "column1"]


def test_a_table_without_a_header_or_with_numbers_for_names(read):
    assert list(read("1,2,a\n3,4,b\n", target="column3").values) == [1, 2, 3, 4]
    assert read("400,410,420,kind\n1,2,3,a\n3,4,5,b\n").columns == ["400", "410", "420"]


def test_the_decimal_mark_can_be_stated(read):
    table = "x\tkind\n1,234\ta\n5\tb\n"
    assert list(read(table, decimal="comma").values) == [1.234, 5]
    assert list(read(table, decimal="point").values) == [1234, 5]
    with pytest.raises(TableError, match=r"row 2, column 'x': 1,234 could hold decimals or thousands"):
        read(table)


def test_one_odd_cell_does_not_change_the_decimal_mark(read):
    assert read("x;kind\n0,5;a\n" + "2.125;a\n1.040;b\n" * 5).values[:3] == [0.5, 2.125, 1.04]
    with pytest.raises(TableError, match=r"1\.040 could hold decimals or thousands"):
        read("x;y;kind\n1.040;2,5;a\n999;3;b\n")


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
    examples = read("x,kind\n" + "".join(f"{n % 2},{target}\n" for n, target in enumerate(targets)))
    assert (examples.quantities == targets) if quantity else (examples.labels == list(map(str, targets)))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("0.125", ""), "row 3, column 'temp': the cell is empty"),
        (CLEAN.replace("2.5", ""), "row 2, column 'temp': the cell is empty"),
        ("Title\n\n" + CLEAN.replace("NA", " "), "row 5, column 'kind': the cell is empty"),
        (CLEAN.replace("0.125", "nan"), "row 3, column 'temp': 'nan' is not a number"),
        (CLEAN.replace("0.125", "1e999"), "too large"),
        (CLEAN.replace("0.125,", ""), "row 3 ends early"),
        (CLEAN.replace("0.125", "0,125"), "row 3 has 4 cells, not 3"),
        ("x,kind\n1,0.5\n2,1.5\n3,NA\n4,2.5\n", "row 4, column 'kind': 'NA' is not a number"),
        (CLEAN.replace("kind", "sort"), "no column is called 'kind'; its columns are Flow rate, temp, sort"),
        (CLEAN.replace("Flow rate", "temp"), "2 columns are called 'temp'"),
        (CLEAN.replace("NA", "é").encode("cp1252"), "--encoding cp1252"),
        (b"PK\3\4....", "save the sheet as CSV"),
        ("", "it is empty"),
        ("x,kind\n", "no rows"),
        ("x,kind\na,a\nb,b\n", "no rows of numbers"),
        ("x,kind\na,1\nb,2\n", "no column of numbers"),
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
