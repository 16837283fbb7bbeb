import zipfile
from datetime import date

import pytest
import xlsxwriter

from goldtrace_curation.formats import read_cases
from goldtrace_schemas.errors import GoldtraceError
from tests.curation.files import read

ROWS = [["Input", "Expected"], ["Đà Nẵng\nhôm nay", '{"label": "vi"}'], [7, 0.1], ["007", True]]
AS_CSV = 'Input,Expected\n"Đà Nẵng\nhôm nay","{""label"": ""vi""}"\n7,0.1\n007,TRUE\n'


def workbook(folder, sheets, at=(0, 0), then=None):
    path = folder / "cases.xlsx"
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(at[0] + number, at[1], row)
        if then:
            then(sheet)
    return path


@pytest.mark.parametrize("above", [[], [["Golden cases"], []]])
@pytest.mark.parametrize("at", [(0, 0), (3, 2)])
def test_a_sheet_gives_the_cases_of_its_csv(tmp_path, above, at):
    path = workbook(tmp_path, {"Cases": [*above, *ROWS[:2], [], *ROWS[2:]]}, at)
    assert read_cases(path).cases == read(tmp_path, "a.csv", AS_CSV).cases


def test_a_date_has_one_spelling_whatever_its_format(tmp_path):
    path = workbook(tmp_path, {"Cases": [["input", "expected"], ["When?", date(2026, 2, 1)]]})
    assert read_cases(path).cases[0].expected == "2026-02-01"


def test_a_cell_merged_downwards_holds_for_each_row(tmp_path):
    rows = [["input", "expected"], ["Hi"], ["Hello"], ["Bye", "farewell"]]
    path = workbook(tmp_path, {"Cases": rows}, then=lambda s: s.merge_range("B2:B3", "greeting"))
    assert [case.expected for case in read_cases(path).cases] == ["greeting"] * 2 + ["farewell"]


def test_the_sheet_with_cases_is_found_and_the_others_are_named(tmp_path):
    found = read_cases(workbook(tmp_path, {"Read me": [["Fill in the next sheet"]], "Cases": ROWS}))
    assert len(found.cases) == 3
    assert "Only the sheet Cases was read, and not: Read me." in found.notes


def test_of_several_sheets_one_must_be_named(tmp_path):
    path = workbook(tmp_path, {"Old": ROWS, "New": ROWS[:2]})
    with pytest.raises(GoldtraceError, match=r"several sheets: Old, New.*cases\.xlsx#Old"):
        read_cases(path)
    assert len(read_cases(tmp_path / "cases.xlsx#new").cases) == 1
    with pytest.raises(GoldtraceError, match=r"no sheet 'Newer'\. It has: Old, New"):
        read_cases(tmp_path / "cases.xlsx#Newer")


def test_a_bad_row_is_named_by_sheet_and_row(tmp_path):
    path = workbook(tmp_path, {"Cases": [["ticket", "label"], ["Slow", "speed"]]}, at=(4, 0))
    with pytest.raises(GoldtraceError, match=r"sheet Cases, row 6: no input .* ticket, label"):
        read_cases(path)
    assert read_cases(path, {"input": "ticket"}).cases[0].input == "Slow"


@pytest.mark.parametrize("cell", ["XFD1048576", "XFD6000"])
def test_a_stray_cell_far_away_cannot_exhaust_memory(tmp_path, cell):
    path = workbook(tmp_path, {"Cases": ROWS}, then=lambda sheet: sheet.write(cell, "x"))
    with pytest.raises(GoldtraceError, match="stray cells"):
        read_cases(path)


def test_an_archive_that_is_no_workbook_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w") as archive:
        archive.writestr("notes.txt", "input")
    with pytest.raises(GoldtraceError, match="cannot be read as a workbook"):
        read_cases(tmp_path / "a.xlsx")
