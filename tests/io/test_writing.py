import csv
import errno
import os

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lobula.io.atomic import write_atomically
from lobula.io.names import UniqueNames, sanitize_file_name
from lobula.io.tables.table_writer import write_table

ROWS = [{"name": "=1+1", "size": -1.5, "note": "é\x00"}, {"name": "-2", "size": float("nan")}]


def test_csv_escapes_formulas(tmp_path):
    write_table(tmp_path / "t.csv", ROWS)
    with (tmp_path / "t.csv").open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file))[1:] == [["'=1+1", "-1.5", "é\ufffd"], ["-2", "", ""]]


def test_xlsx_stores_formulas_as_text(tmp_path):
    write_table(tmp_path / "t.xlsx", ROWS)
    name, size, _ = openpyxl.load_workbook(tmp_path / "t.xlsx").active[2]
    assert (name.value, name.data_type, size.value) == ("=1+1", "s", -1.5)


def test_failed_or_rejected_write_keeps_existing_file(tmp_path, monkeypatch):
    def raise_disk_full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    path = tmp_path / "kept"
    write_atomically(path, b"old")
    with pytest.raises(FileExistsError):
        write_atomically(path, b"new", replace=False)
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match=r"No space.*kept"):
        write_atomically(path, b"new")
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], b"old")


@given(st.lists(st.text() | st.sampled_from(["a", "A", "a-2", "..", "../x", "CON", "nul.txt"])))
def test_allocated_names_are_unique_and_portable(texts):
    unique = UniqueNames()
    names = [unique.allocate_name(text) for text in texts]
    assert len({name.casefold() for name in names}) == len(texts)
    for name in names:
        assert name == name.strip(". ") != ""
        assert not set(name) & set('<>:"/\\|?*\0')
        assert name.split(".")[0].upper() not in ("CON", "NUL")


def test_valid_file_name_is_unchanged():
    assert sanitize_file_name("Müller 12-b") == "Müller 12-b"
