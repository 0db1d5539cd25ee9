import re
import shutil
from pathlib import Path

import pytest
from PIL import Image

from rankeye_lab.papers import digits, tipping
from rankeye_lab.papers.__main__ import PAGE, main

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (tmp_path / "docs").mkdir()
    shutil.copy(ROOT / PAGE, tmp_path / PAGE)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def numbers(cells):
    return [float(re.match(r"[\d.]+", cell)[0]) for cell in cells]


def test_the_pages_pictures_are_made_without_any_data(folder):
    assert main(["chapter-4", "chapter-6", "chapter-7", "lecture", "chapters-8-9", "--write"]) == 0
    shown = set(re.findall(r"\(figures/(.*?)\)", Path(PAGE).read_text("utf-8")))
    for place in "out/papers", "docs/figures":
        assert {path.name for path in (folder / place).iterdir()} == shown
    for name in shown:
        with Image.open(folder / "out/papers" / name) as picture:
            assert len(picture.getcolors(1 << 24)) > 100


def test_pictures_of_the_data_stay_out_of_the_manual(folder, shared):
    assert main(["usps-clusters", "--data", str(shared), "--write"]) == 0
    assert {path.name for path in (folder / "out/papers").iterdir()} == {"thesis-7.4.png", "thesis-7.5.png"}
    assert not (folder / "docs/figures").exists()


def test_missing_data_is_one_line(folder, capsys):
    assert main(["usps-batch", "--data", "nowhere"]) == 1
    assert re.fullmatch(r".*usps\.npz.*\n", capsys.readouterr().err)


def test_the_online_rule_meets_table_6_1(shared, monkeypatch):
    monkeypatch.setattr(digits, "RUNS", 1)
    (table,) = digits.online(shared)
    assert numbers(table.rows[1][1:4]) == pytest.approx([75, 245, 580], abs=2)
    assert numbers(table.rows[3][1:4]) == pytest.approx([229, 179, 1027], abs=70)


def test_the_rvm_meets_tippings_errors(shared):
    (table,) = tipping.classification(shared)
    for row in table.rows[1], table.rows[3]:
        assert numbers(row[3:4]) == pytest.approx(numbers(row[4:]), abs=1)
