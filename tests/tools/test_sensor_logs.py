"""From raw logs to a trustworthy "unknown", through the commands."""

import csv
import getpass
import json
import re
import shutil
import socket
import subprocess

import numpy as np
import pytest

from rankeye import Machine
from rankeye_tools.cli import main
from rankeye_tools.tabular import learning
from rankeye_tools.tabular.states import Debouncer

TONES = {"slow": 0.05, "fast": 0.2, "rattle": 0.4}


def hum(state, rows, seed=0, offset=0):
    tone = np.sin(2 * np.pi * TONES[state] * np.arange(rows)[:, None] + [0, 1])
    return (offset + tone + 0.2 * np.random.default_rng(seed).normal(size=(rows, 2))).round(3)


def text(rows, header=""):
    return header + "".join(",".join(map(str, row)) + "\n" for row in rows)


def write(path, rows, header=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text(rows, header))
    return path


def percent(pattern, out):
    return float(re.search(pattern + r" ([\d.]+)%", out)[1])


@pytest.fixture(scope="module")
def fan(tmp_path_factory):
    """A bundle of 32-row windows. Each file ends in rows that fill no window."""
    root = tmp_path_factory.mktemp("fan")
    for n in range(10):
        for state in "slow", "fast":
            write(root / "logs" / state / f"{n}.csv", hum(state, 32 * 8 + 20, n))
    fit = ["fit", root / "logs", "--window", 32, "--learner", "open-set", "--plot", root / "plot.png"]
    assert main(list(map(str, [*fit, "-o", root / "fan.rkb"]))) == 0
    return root / "fan.rkb"


@pytest.fixture
def pump(cli, tmp_path):
    """A bundle of single rows, whose log had a counter, a constant and a code for no reading."""
    rows = [[n, 0, *(hum("slow", 200)[n] + 9 * (n % 2)), ("off", "on")[n % 2]] for n in range(200)]
    rows[7][2] = -200
    log = write(tmp_path / "pump.csv", rows, "n,rain,a,b,state\n")
    assert cli("fit", log, "--target", "state", "-o", tmp_path / "pump.rkb")[0] == 0
    return tmp_path / "pump.rkb"


def test_windows_never_span_files_and_whole_files_are_held_out(cli, fan, tmp_path):
    out = cli("fit", fan.with_name("logs"), "--window", 32, "-o", tmp_path / "m.rkb")[1]
    assert "from 160 windows" in out and "latest files of each class, whole: 4 files" in out
    assert percent("Held out 32 windows: accuracy", out) == 100
    assert len(cli("predict", fan, fan.with_name("logs") / "slow")[1].split()) == 1 + 80


@pytest.mark.parametrize(
    ("apart", "options", "source"), [(1, [], "evenly"), (9, [], "all"), (9, ["--max-rows", 500], "evenly")]
)
def test_a_long_log_is_thinned_only_if_its_vectors_would_be_too_many(
    cli, tmp_path, monkeypatch, apart, options, source
):
    monkeypatch.setattr(learning, "MOST_VECTORS", 300)
    monkeypatch.setattr(learning, "PILOT_ROWS", 400)
    kinds = np.where(np.arange(2000) % 200 == 7, 2, np.arange(2000) % 2)
    x = np.random.default_rng(0).normal(size=(2000, 2)) + np.array([[0, 0], [apart, 0], [0, 9]])[kinds]
    log = write(tmp_path / "long.csv", zip(*x.T.round(3), kinds, strict=True), "a,b,kind\n")
    out = cli("fit", log, "--target", "kind", *options, "-o", tmp_path / "m.rkb")[1]
    assert source in re.search("fitted on (.*?):", out)[1] and int(re.search(r"(\d+) vectors", out)[1]) < 400
    assert Machine.load(tmp_path / "m.rkb").predict_many([[-1, 0], [apart + 1, 0], [0, 9]]) == ["0", "1", "2"]
    assert source in re.search("fitted on (.*?):", cli("remove", tmp_path / "m.rkb", "2")[1])[1]


def test_a_reading_in_another_unit_than_the_models_gets_no_answer(cli, tmp_path):
    noise, model = np.random.default_rng(0).normal(size=60), tmp_path / "m.rkb"
    rows = [(f"{20 + 20 * (n % 2) + x:.1f} °C", ("mild", "hot")[n % 2]) for n, x in enumerate(noise)]
    metric = write(tmp_path / "c.csv", rows, "t,kind\n")
    other = write(tmp_path / "f.csv", [("68 °F", "mild")] * 30 + [("20 °C", "mild")], "t,kind\n")
    assert cli("fit", metric, "--target", "kind", "-o", model)[0] == 0
    assert cli("add", model, "hot", metric)[0] == 0
    _, out, err = cli("predict", model, other)
    assert "hot" not in out and out.split()[-1] == "mild" and "'68 °F' is not a number" in err
    status, _, err = cli("fit", metric, other, "--target", "kind", "-o", tmp_path / "both.rkb")
    assert status == 1 and "'68 °F' is not a number" in err


def test_overlapping_windows_of_one_log_do_not_leak_into_the_score(cli, tmp_path):
    noise = np.random.default_rng(0).normal(size=1600).round(3)
    log = write(tmp_path / "t.csv", zip(noise, np.repeat([*"abcd"], 400), strict=True), "x,y\n")
    out = cli("fit", log, "--target", "y", "--window", 64, "--step", 2, "-o", tmp_path / "m.rkb")[1]
    assert percent("accuracy", out) < 60 and Machine.load(tmp_path / "m.rkb").step == 2


def test_a_board_answers_each_window_as_python_does(board, fan):
    rows = np.vstack([hum(state, 64, 50) for state in TONES])
    done = subprocess.run([*board(), "predict", fan], input=text(rows), capture_output=True, text=True)
    stream = Machine.load(fan).stream()
    answers = [answer for row in rows if (answer := stream.push(row)) is not None]
    assert done.stdout.split()[1:] == answers == ["slow", "slow", "fast", "fast", "unknown", "unknown"]


def test_events_are_changes_that_last(cli, fan, tmp_path):
    states = ["slow"] * 4 + ["fast"] + ["slow"] * 2 + ["rattle"] * 4
    log = write(tmp_path / "t.csv", np.vstack([hum(state, 32, 50 + n) for n, state in enumerate(states)]))
    assert cli("predict", fan, log, "--events")[1] == "row,class\n96,slow\n320,unknown\n"
    last = json.loads(cli("predict", fan, log, "--events", "--json", "--hold", 1)[1].splitlines()[-1])
    assert last == {"row": 256, "answer": None, "previous": "slow"}


def test_a_fault_that_flickers_between_two_states_is_still_reported():
    debouncer = Debouncer(3)
    assert [n for n, state in enumerate("aaabcbcb") if debouncer.changes(state)] == [2, 7]


def test_a_glitch_costs_no_window_and_a_dead_sensor_is_not_unknown(cli, fan, tmp_path):
    lines = text(hum("fast", 64, 50)).splitlines()
    lines[0], lines[9], lines[40:60] = "nan,0.1", '"0.3', ["ovf,ovf"] * 20
    (tmp_path / "t.csv").write_text("\n".join(lines))
    status, out, err = cli("predict", fan, tmp_path / "t.csv")
    assert (status, out.split()[0], out.split()[2:]) == (1, "class", ['""'])
    assert out.split()[1] in ("fast", "unknown") and "row 64: no answer: too many bad rows" in err


@pytest.mark.parametrize(
    "glitch", [b"nan,0.1", b"9\xff,9", b'"9,9', b",", b"9", b"9,9,9,9,9,9", b"-200,9", b"x9,9", b"\0\0,9"]
)
@pytest.mark.parametrize("place", [0, 1])
def test_on_a_stream_one_glitch_costs_one_row(board, pump, glitch, place):
    lines, wanted = [b"0,0", b"9,9", b"0,0"], ["off", "on", "off"]
    lines.insert(place, glitch), wanted.insert(place, '""')
    done = subprocess.run([*board(), "predict", pump], input=b"\n".join(lines), capture_output=True)
    assert done.stdout.decode().split()[1:] == wanted and done.stderr.count(b"\n") == 1


def test_one_decimal_comma_does_not_spoil_a_stream(board, pump):
    done = subprocess.run([*board(), "predict", pump], input=b"0,5;0\n9.125;9\n0.5;0\n", capture_output=True)
    assert done.stdout.split()[1:] == [b"off", b"on", b"off"]


@pytest.mark.parametrize("row", ["9,9", "500,5,9,9"])
def test_a_stream_may_still_have_the_columns_that_fit_left_out(cli, pump, tmp_path, row):
    (tmp_path / "t.csv").write_text(row)
    assert cli("predict", pump, tmp_path / "t.csv") == (0, "state\non\n", "")


def test_out_of_range_is_unknown_to_a_model_that_can_refuse(cli, tmp_path):
    log = write(tmp_path / "t.csv", np.random.default_rng(0).normal(size=(300, 2)), "a,b\n")
    near = write(tmp_path / "near.csv", np.random.default_rng(1).normal(1.5, 0.05, (30, 2)), "a,b\n")
    fit = ["fit", log, "--learner", "one-class", "--false-alarms", "10%", "--strangers", near]
    assert cli(*fit, "-o", tmp_path / "m.rkb")[0] == 0
    rows = write(tmp_path / "new.csv", [[-0.3, 0], [1e9, 0], [1.5, 1.5]])
    assert cli("predict", tmp_path / "m.rkb", rows) == (0, "answer\nnormal\nunknown\nunknown\n", "")


def test_add_teaches_a_new_class_and_a_new_mounting_without_the_old_logs(cli, fan, tmp_path):
    path = shutil.copy(fan, tmp_path)
    assert cli("add", path, "rattle", write(tmp_path / "a.csv", hum("rattle", 1600)))[0] == 0
    assert cli("add", path, "slow", write(tmp_path / "b.csv", hum("slow", 960, offset=30)))[0] == 0
    machine = Machine.load(path)
    for state, offset in ("rattle", 0), ("slow", 30), ("slow", 0), ("fast", 0):
        answers = machine.predict_many(hum(state, 1280, 77, offset).reshape(-1, 32, 2))
        assert answers.count(state) >= 34
    assert machine.predict(5 * hum("fast", 32)) is None


@pytest.mark.parametrize("header", ["a,b,state\n", "A,B,State\n"])
def test_add_takes_only_the_named_class_from_a_labelled_log_and_remove_undoes_it(cli, pump, tmp_path, header):
    rows = [[*row, "stuck"] for row in hum("slow", 30, offset=[0, 9])] + [[0, 0, "off"]]
    log, before = write(tmp_path / "new.csv", rows, header), pump.read_bytes()
    assert "no row of 'jammed'" in cli("add", pump, "jammed", log)[2] and pump.read_bytes() == before
    assert "Adding 30 rows as the new class" in cli("add", pump, "stuck", log)[1]
    assert Machine.load(pump).predict_many([[0, 9], [0, 0], [9, 9]]) == ["stuck", "off", "on"]
    assert cli("remove", pump, "stuck")[0] == 0 and Machine.load(pump).labels == ["off", "on"]
    assert "no class called 'stuck'" in cli("remove", pump, "stuck")[2]


def test_evaluate_counts_each_answer_and_other_classes_are_strangers(cli, fan, tmp_path):
    write(tmp_path / "later" / "slow" / "log1.csv", hum("slow", 64, 50))
    write(tmp_path / "later" / "<b>" / "log1.csv", hum("rattle", 96, 50))
    status, out, _ = cli("evaluate", fan, tmp_path / "later", "--json", "--html", tmp_path / "r.html")
    figures, page = json.loads(out), (tmp_path / "r.html").read_text("utf-8")
    assert (status, figures["accuracy"], figures["strangers named"]) == (0, 1, 0)
    assert figures["confusion"]["counts"] == [[0, 2, 0], [0, 0, 3]]
    assert "Confusion matrix" in page and "&lt;b&gt;" in page and "<b>" not in page
    for log in tmp_path / "later" / "slow" / "log1.csv", write(tmp_path / "slow-2.csv", hum("slow", 64, 50)):
        assert cli("evaluate", fan, log)[1].split("\n")[3].split() == ["slow", "0", "2", "0"]


def test_evaluate_takes_the_folder_that_one_class_learnt_as_normal(cli, tmp_path):
    for folder, state in ("a/healthy", "slow"), ("b/healthy", "slow"), ("b/worn", "rattle"):
        write(tmp_path / folder / "log1.csv", hum(state, 1600, len(folder) + (folder[0] == "b")))
    cli("fit", tmp_path / "a/healthy", "--window", 32, "--learner", "one-class", "-o", tmp_path / "m.rkb")
    figures = json.loads(cli("evaluate", tmp_path / "m.rkb", tmp_path / "b", "--json")[1])
    assert figures["refused"] <= 0.1 and figures["strangers named"] == 0


def test_evaluate_gives_a_quantitys_error(cli, tmp_path):
    x = np.random.default_rng(0).uniform(0, 9, 100)
    log = write(tmp_path / "t.csv", zip(x, 2 * x, strict=True), "x,y\n")
    cli("fit", log, "--target", "y", "--learner", "rvr", "-o", tmp_path / "m.rkb")
    higher = write(tmp_path / "u.csv", zip(x, 2 * x + 3, strict=True), "x,y\n")
    figures = json.loads(cli("evaluate", tmp_path / "m.rkb", higher, "--json")[1])
    assert figures["root mean square error"] == pytest.approx(3, abs=0.1)


@pytest.mark.parametrize(
    ("line", "rows", "cause"), [("x:{n},y:1", 99, "'x:9' is not a number"), ("{n},1", 31, "takes 32")]
)
def test_a_log_that_gets_no_answer_says_why(cli, fan, tmp_path, line, rows, cause):
    status, _, err = cli("predict", fan, write(tmp_path / "t.csv", [[line.format(n=n)] for n in range(rows)]))
    assert status == 1 and cause in err


def test_add_knows_a_class_in_any_letter_case(cli, fan, tmp_path):
    bundle = shutil.copy(fan, tmp_path)
    assert "more of 'slow'" in cli("add", bundle, "Slow", write(tmp_path / "t.csv", hum("slow", 64)))[1]


def test_a_new_fit_does_not_drop_an_added_class_unasked(cli, pump, tmp_path):
    assert cli("add", pump, "dry", write(tmp_path / "t.csv", hum("slow", 30) - 9, "a,b\n"))[0] == 0
    again = "fit", pump.with_suffix(".csv"), "--target", "state", "-o", pump
    assert "--replace" in cli(*again)[2] and "dry" in Machine.load(pump).labels
    assert "'dry' are dropped" in cli(*again, "--replace")[2] and "dry" not in Machine.load(pump).labels


def test_a_new_fit_does_not_drop_rows_added_to_a_class_unasked(cli, pump, tmp_path):
    name = Machine.load(pump).labels[0]
    assert cli("add", pump, name, write(tmp_path / "t.csv", hum("slow", 30) - 9, "a,b\n"))[0] == 0
    again, taught = ("fit", pump.with_suffix(".csv"), "--target", "state", "-o", pump), pump.read_bytes()
    assert f"rows added to {name!r}" in cli(*again)[2] and pump.read_bytes() == taught
    assert cli(*again, "--replace")[0] == 0


def test_a_row_whose_readings_have_units_is_answered(cli, pump, tmp_path):
    assert cli("predict", pump, write(tmp_path / "t.csv", [["9 mA", "9%"]], "a,b\n"))[:2] == (
        0,
        "state\non\n",
    )


def test_a_banner_with_numbers_does_not_set_a_streams_layout(board, fan):
    rows = text(hum("slow", 64), "Gyro: 12 -4\nAccel: 3 4\nready\n")
    done = subprocess.run([*board(), "predict", fan], input=rows, capture_output=True, text=True)
    assert done.stdout.split() == ["class", "slow", "slow"]


def test_a_row_of_units_gets_no_answer(cli, pump, tmp_path):
    assert cli("predict", pump, write(tmp_path / "t.csv", [["mA", "-"], [9, 9]], "a,b\n"))[:2] == (
        0,
        "state\non\n",
    )


def test_the_score_is_on_the_latest_rows_and_warns_of_drift(cli, tmp_path):
    """The classes differ only in where a wandering reading stood while each was recorded."""
    walk = np.random.default_rng(3).normal(size=(1200, 4)).cumsum(axis=0).round(2)
    rows = [[*row, "abcdef"[n // 200]] for n, row in enumerate(walk)]
    out = cli(
        "fit", write(tmp_path / "t.csv", rows, "p,q,r,s,y\n"), "--target", "y", "-o", tmp_path / "m.rkb"
    )[1]
    assert "the latest rows of each class" in out and "Warning: readings drift" in out
    assert percent("accuracy", out) < 80


def test_sites_are_held_out_in_turn(cli, tmp_path):
    for site, offset in ("shed", 0), ("yard", 4):
        for n, state in enumerate(["on", "off"]):
            write(tmp_path / "logs" / site / state / "1.csv", hum("slow", 50, n, offset + 4 * n))
    out = cli("fit", tmp_path / "logs", "-o", tmp_path / "m.rkb")[1]
    assert "each of the 2 groups in turn" in out and percent("accuracy", out) < 60


def test_error_bars_are_widened_to_cover_later_rows(cli, tmp_path):
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 900)
    y = np.sin(x) + rng.normal(size=900) * np.where(np.arange(900) < 480, 0.05, 0.2)
    log = write(tmp_path / "t.csv", np.column_stack([x, y])[:600], "x,y\n")
    assert "widened" in cli("fit", log, "--target", "y", "--learner", "rvr", "-o", tmp_path / "m.rkb")[1]
    machine = Machine.load(tmp_path / "m.rkb")
    within = [
        abs(machine.predict([a]) - b) < 1.96 * machine.deviation([a]) for a, b in zip(x, y, strict=True)
    ]
    assert np.mean(within[600:]) > 0.92


def test_a_rare_class_is_found(cli, tmp_path):
    rng = np.random.default_rng(0)
    rows = [[*rng.normal(1.2 * (n % 50 == 0), 1, 3), ("ok", "fault")[n % 50 == 0]] for n in range(1000)]
    cli("fit", write(tmp_path / "t.csv", rows, "a,b,c,y\n"), "--target", "y", "-o", tmp_path / "m.rkb")
    machine = Machine.load(tmp_path / "m.rkb")
    assert machine.predict_many(rng.normal(1.2, 1, (200, 3))).count("fault") > 100
    assert machine.predict_many(rng.normal(0, 1, (200, 3))).count("ok") > 150


def test_neither_faces_nor_a_photo_are_written_over_unasked(cli, fan, cast_bundle, tmp_path):
    fit = ["fit", fan.with_name("logs"), "--window", 32, "-o", shutil.copy(cast_bundle, tmp_path)]
    assert "would be lost" in cli(*fit)[2]
    (tmp_path / "keep.png").write_bytes(b"a photo")
    assert "would be lost" in cli(*fit[:-1], tmp_path / "m.rkb", "--plot", tmp_path / "keep.png")[2]
    assert cli(*fit, "--replace")[0] == cli(*fit, "--plot", fan.with_name("plot.png"))[0] == 0
    assert fan.with_name("plot.png").read_bytes().startswith(b"\x89PNG")


def test_bench_and_inspect_take_windows(cli, fan):
    assert json.loads(cli("inspect", fan, "--json")[1])["window"] == 32
    assert "features" in cli("bench", fan, fan.with_name("logs") / "slow" / "0.csv", "--runs", 5)[1]


def test_changes_of_state_are_published(cli, fan, program, tmp_path):
    from paho.mqtt import subscribe

    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    settings = f"user {getpass.getuser()}\nlistener {port} 127.0.0.1\nallow_anonymous true\n"
    (tmp_path / "conf").write_text(settings)
    with subprocess.Popen([program("mosquitto"), "-c", tmp_path / "conf"], stderr=subprocess.PIPE) as broker:
        try:
            next(line for line in broker.stderr if b"running" in line)
            log = write(tmp_path / "t.csv", np.vstack([hum("slow", 128), hum("rattle", 128)]))
            assert (
                cli("predict", fan, log, "--mqtt", f"mqtt://127.0.0.1:{port}", "--mqtt-name", "fan")[0] == 0
            )
            messages = subscribe.simple("#", msg_count=3, hostname="127.0.0.1", port=port)
        finally:
            broker.kill()
    retained = {message.topic: message.payload for message in messages}
    assert json.loads(retained["rankeye/fan/state"]) == {"state": "unrecognised", "known": False}
    entities = json.loads(retained["homeassistant/device/rankeye_fan/config"])["components"]
    assert entities["change"]["event_types"] == ["known", "unknown"]


@pytest.mark.parametrize(
    "case",
    [
        "constant-column",
        "logger-toa5",
        "missing-value-code",
        "r-row-names",
        "serial-bad-rows",
        "serial-timestamps",
    ],
)
def test_logs_as_real_loggers_write_them(cli, shared, tmp_path, case):
    folder = shared.parent / "cases" / case
    assert cli("fit", *folder.glob("log.*"), "--target", "heat", "-o", tmp_path / "m.rkb")[0] == 0
    answers = cli("predict", tmp_path / "m.rkb", folder / "test.csv")[1].split()
    truths = [row[-1] for row in csv.reader((folder / "test.csv").read_text().splitlines())]
    assert sum(map(str.__eq__, answers, truths)) > 185
