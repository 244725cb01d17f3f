"""Files that would take all the memory or time that there is."""

import io
import itertools
import zipfile

import pytest
import xlsxwriter

from engine.errors import UserError
from engine.files.child import Children, TooMuch, in_child
from engine.files.tables import parse_sheets, write_workbook


def test_a_child_that_meets_a_limit_is_replaced():
    children = Children(1, 2**28, 1)
    with pytest.raises(TooMuch, match="256 MB"):
        children.call(bytes, 2**29)
    with pytest.raises(TooMuch, match="1 秒"):
        children.call(sum, itertools.count())
    assert children.call(print, "noise") is None and children.call(len, "abc") == 3
    children.stop()


def test_a_bug_in_a_reader_does_not_quote_the_file():
    with pytest.raises(RuntimeError, match="ValueError") as raised:
        in_child("a.csv", int, "李秀英")
    assert "李秀英" not in str(raised.value)


def test_one_long_text_in_many_cells_is_refused():
    with pytest.raises(UserError, match=r"a\.xlsx.*内存"):
        parse_sheets(_with_longer_text(write_workbook({"表": [["长文"] * 200] * 200})), "a.xlsx")


def _with_longer_text(workbook):
    output = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(workbook)) as source, zipfile.ZipFile(output, "w") as target:
        for name in source.namelist():
            target.writestr(name, source.read(name).replace("长文".encode(), b"x" * 32_000))
    return output.getvalue()


def test_the_limit_on_cells_is_for_all_sheets_together():
    output = io.BytesIO()
    with xlsxwriter.Workbook(output) as book:
        for _ in range(3):
            book.add_worksheet().write(999_999, 9, "x")
    with pytest.raises(UserError, match="J 列、第1000000行"):
        parse_sheets(output.getvalue(), "a.xlsx")
