"""Whatever a reader is given, only a result or a clear error comes out."""

import io
import struct
from contextlib import suppress
from datetime import UTC, datetime

import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from engine.errors import UserError
from engine.files.tables import parse_sheets
from engine.text.dates import parse_span
from engine.text.moments import parse_moment
from skills.trial.sources.redcap.branching import Unsupported, parse
from skills.trial.sources.redcap.functions import FUNCTIONS
from skills.trial.sources.xport import read_xport
from skills.trial.study.obstacles import unschedulable
from skills.trial.study.visits import due
from tests.trial.data.support import day, read, study, write_csv

NOW = datetime(2027, 1, 4, 9, tzinfo=UTC)
VALUES = ["", "0", "-1", "1e999", "1e308", "nan", "inf", "2027-01-04", "0001-01-01", "today", "y", "字"]
HEADINGS = """筛选号 随机号 姓名 中心 入组日期 V2实际日期 V2计划日期 V2 实际日期 状态 退出日期 年龄 出生日期 分组 访视
不良事件名称 是否SAE 获知日期 药物名称 开始日期"""
CELLS = """01001 1001 ² ① ٣ 2026.12.7 2099-12-31 1901-01-01 46391 79999 1.4已来 改约2.30 1.1 2026-12-UK 0000-00-00
2026年13月 √ / ND 脱落 筛败 是 合计 V2 =A1 9e99 中心：01"""
PHRASES = """今天 明 早 晚上 下 上 个 周 星期 月 年 号 底 末 到 从 前 后 内 天 点 半 小时 分钟 过年 十一 未来
十 三 两 零 0 1 12 31 99 999 9999 0000 : - . ٣ ²"""


def joined(words, most):
    return st.lists(st.sampled_from(words), max_size=most).map("".join)


EXPRESSIONS = st.recursive(
    st.sampled_from(["[a]", "[b(1)]", "[e][a][2]", "true", "0", "1.5", *(f"'{each}'" for each in VALUES)]),
    lambda part: (
        st.builds(
            "({} {} {})".format,
            part,
            st.sampled_from(["+", "-", "*", "/", "^", "=", "<>", "<", ">=", "and", "or"]),
            part,
        )
        | st.builds("{}({})".format, st.sampled_from(list(FUNCTIONS)), st.lists(part, max_size=4).map(",".join))
    ),
    max_leaves=6,
)


@given(EXPRESSIONS | joined([*"[]()'\",=<-^#\n a1", "if", " or "], 14), st.sampled_from(VALUES))
def test_branching_logic(expression, value):
    with suppress(Unsupported):
        assert (logic := parse(expression)) is None or logic.holds(lambda _: value) in (True, False)


@given(
    st.lists(st.sampled_from(HEADINGS.split()), max_size=5, unique=True),
    st.lists(st.lists(st.sampled_from(["", "01002", *CELLS.split()]), max_size=8), max_size=4),
)
def test_a_tracker(tmp_path_factory, headings, rows):
    folder = tmp_path_factory.getbasetemp()
    header = list(dict.fromkeys(["筛选号", "入组日期", "V2实际日期", *headings]))
    write_csv(folder / "tracker.csv", [header, *(row[: len(header)] for row in rows)])
    described = study('visits = [{ id = "V2", month = 1, window = 3 }]', folder=folder)
    with suppress(UserError):
        people = read(described).participants
        listed = [*due(described, people, day("2027-01-04")), *unschedulable(described, people, day("2027-01-04"))]
        assert {each.subject for each in listed} <= {person.id for person in people}


def transport_file():
    def card(kind, rest=""):
        return f"HEADER RECORD*******{kind:<8}HEADER RECORD!!!!!!!{rest}".ljust(80).encode()

    variables = [(2, 8, b"USUBJID ", 0), (1, 8, b"AGE     ", 8)]
    head = [card("LIBRARY"), b" " * 160, card("MEMBER", "0" * 27 + "140"), card("DSCRPTR"), b" " * 160]
    described = b"".join(struct.pack(">H2xH2x8s68xI52x", *each) for each in variables).ljust(320)
    row = b"P001    " + bytes([0x42, 0x41]) + bytes(6)
    return b"".join([*head, card("NAMESTR", "0000000002"), described, card("OBS"), row.ljust(80)])


def test_an_intact_transport_file(tmp_path):
    (tmp_path / "dm.xpt").write_bytes(transport_file())
    assert read_xport(tmp_path / "dm.xpt", ["USUBJID", "AGE"], "utf-8") == [{"USUBJID": "P001", "AGE": "65"}]


# Where the counts, types, lengths and offsets are.
LAYOUT = [*range(314, 318), *range(614, 618), *(640 + 140 * v + at for v in (0, 1) for at in (1, 4, 5, 8, 86, 87))]


@given(
    st.dictionaries(st.sampled_from(LAYOUT) | st.integers(0, 1119), st.sampled_from(b"\0\1\x08\xff -019"), max_size=3),
    st.just(1120) | st.integers(0, 1120),
)
def test_a_damaged_transport_file(tmp_path_factory, changes, length):
    path = tmp_path_factory.getbasetemp() / "dm.xpt"
    path.write_bytes(bytes(changes.get(at, byte) for at, byte in enumerate(transport_file()))[:length])
    with suppress(UserError):
        assert all(row.keys() <= {"USUBJID", "AGE"} for row in read_xport(path, ["USUBJID", "AGE"], "utf-8"))


@given(joined(PHRASES.split(), 7), st.booleans())
def test_date_phrases(phrase, past):
    with suppress(UserError):
        span = parse_span(phrase, NOW.date(), past=past)
        assert span.first <= span.last
    with suppress(UserError):
        assert parse_moment(phrase, NOW, past=past).tzinfo is UTC


def test_a_far_away_cell_is_named_and_mere_formatting_there_does_no_harm():
    def workbook(far):
        output = io.BytesIO()
        with xlsxwriter.Workbook(output) as book:
            sheet = book.add_worksheet()
            sheet.write("A1", "筛选号")
            sheet.write("CL1048576", far, book.add_format({"bold": True}))
        return output.getvalue()

    assert parse_sheets(workbook(None), "t.xlsx")[0].rows == [["筛选号"]]
    with pytest.raises(UserError, match="CL 列、第1048576行"):
        parse_sheets(workbook("x"), "t.xlsx")


def test_a_study_file_nested_too_deeply():
    with pytest.raises(UserError, match="嵌套过深"):
        study("a = " + "[" * 5000 + "]" * 5000)
