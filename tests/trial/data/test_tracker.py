"""Trackers as coordinators keep them."""

import json
from datetime import date

import pytest
import xlsxwriter

from engine.files.tables import write_workbook
from skills.trial.sources.read import ReadFailed
from skills.trial.study.config import load_study
from skills.trial.study.obstacles import unschedulable
from skills.trial.study.records import Visit
from tests.trial.data.support import by_id, day, read, study, write_csv

V2 = 'visits = [{ id = "V2", week = 4, window = 3 }]\n'
HEADER = ["筛选号", "入组日期", "V2实际日期", "状态"]


@pytest.fixture
def tracked(tmp_path):
    def run(*rows, settings=V2, encoding="utf-8"):
        write_csv(tmp_path / "tracker.csv", rows, encoding)
        return read(study(settings, folder=tmp_path))

    return run


@pytest.fixture
def workbook(tmp_path):
    """A sheet per site under a merged title and header, with sheets of events and medication."""
    path = tmp_path / "随访登记表.xlsx"
    people = {
        "01中心": [
            [1, 1001, "R012", "张建国", "13800138000", "试验组", "2026.12.7", "=G5+28", "1.4已来", "", "/", "在组"],
            [2, "01002", "R013", "李秀英", "", "对照组", 46365, "2027.1.6", "改约1.8", "", "", "在组"],
            [3, 1003, "R014", "王五", "", "对照组", "2026年12月1日", "", "1.1", "", "", "在组"],
            [4, 1004, "", "赵六", "", "", "", "1900-01-28", "", "", "", "筛败"],
            [5, 1005, "R015", "钱七", "", "试验组", "2026-12-UK", "", "", "", "", "在组"],
            [6, 1006],
            ["合计", 5],
            ["", "红色：脱落"],
        ],
        "02中心": [[1, 2001, "R101", "孙八", "", "试验组", date(2026, 12, 5), "", "", "", "", ""]],
    }
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy/m/d"}) as book:
        for name, rows in people.items():
            sheet = book.add_worksheet(name)
            sheet.merge_range("A1:L1", "XX研究受试者随访登记表")
            sheet.write_row("A2", [f"中心：{name[:2]}", "", "更新：2027.1.4"])
            for place, heading in enumerate(["序号", "筛选号", "随机号", "姓名", "电话", "分组", "入组日期"]):
                sheet.merge_range(2, place, 3, place, heading)
            sheet.merge_range("H3:I3", "V2（4周±3天）")
            sheet.merge_range("J3:K3", "V3（3个月±7天）")
            sheet.write_row("H4", ["计划日期", "实际日期"] * 2)
            sheet.merge_range("L3:L4", "状态")
            for number, row in enumerate(rows, 4):
                sheet.write_row(number, 0, row)
        sheet.write("B5", 2001, book.add_format({"font_strikeout": True}))
        events = book.add_worksheet("不良事件")
        events.write_row("A1", ["筛选号", "AE名称", "开始日期", "是否SAE", "是否住院", "获知时间"])
        events.merge_range("A2:A3", "01001", book.add_format())
        events.write_row(
            "B2", ["张建国跌倒，家属13912345678，疑与试验组用药有关", "2027.1.2", "否", "是", "2027/1/3 21:10"]
        )
        events.write_row("B3", ["头痛", "2026.12", "否", "否"])
        medication = book.add_worksheet("合并用药")
        medication.write_row("A1", ["随机号", "药物名称", "开始日期", "结束日期"])
        medication.write_row("A2", ["R013", "黄连素", "2026-11-UK", "持续"])
    return path


@pytest.fixture
def drafted(xinglin, workbook, tmp_path):
    shown = xinglin("study", "init", workbook, "--out", tmp_path / "xx.toml").stdout
    return tmp_path / "xx.toml", shown


def test_from_a_workbook_to_the_mornings_visits(xinglin, drafted):
    path, shown = drafted
    assert "01中心 I列 V2（4周±3天） 实际日期 → V2 实际日期" in shown
    assert "01中心 E列 电话 → 不读取" in shown
    done = xinglin("visits", path, "--as-of", "2027-01-05", "--json")
    listed = [(row["subject"], row["window_end"], row["state"]) for row in json.loads(done.stdout)]
    assert listed == [
        ("01003", "2027-01-01", "overdue"),
        ("02001", "2027-01-05", "last_day"),
        ("01002", "2027-01-09", "open"),
    ]
    assert "01中心!I7" in done.stderr
    assert "01005：入组日期无法识别" in done.stderr
    assert "已存在" in xinglin("study", "init", path, "--out", path, ok=False).stderr


def test_what_is_read_of_a_workbook(drafted):
    snapshot = read(load_study(drafted[0]))
    people = by_id(snapshot)
    assert {p.id: p.site for p in people.values()} == {f"0100{n}": "01" for n in range(1, 6)} | {"02001": "02"}
    assert people["01001"].visits["V2"].actual == day("2027-01-04")
    assert people["01002"].visits["V2"] == Visit(planned=day("2027-01-06"), booked=day("2027-01-08"))
    assert [(m.name, m.start, m.end) for m in people["01002"].medications] == [("黄连素", "2026-11", "")]
    fall, headache = people["01001"].adverse_events
    assert (fall.unflagged, fall.aware, headache.start) == (True, "2027-01-03 21:10", "2026-12")
    assert {cell.where for cell in snapshot.unread} == {"01中心!I7", "01中心!G9", "02中心!B5"}
    assert not any(secret in str(snapshot) for secret in ("张建国", "138001", "139123", "试验组", "对照组"))


@pytest.mark.parametrize(
    ("cell", "visit"),
    [
        ("√", Visit(mark="held")),
        ("未做", Visit(mark="not_done")),
        ("ND", Visit(mark="not_done")),
        ("/", Visit()),
        ("NA", Visit()),
        ("未到", Visit()),
        ("1.4未到", Visit()),
        ("1月4号", Visit(actual=day("2027-01-04"))),
        ("2027.1.4（电话随访）", Visit(actual=day("2027-01-04"))),
        ("2026-01-04", Visit(mark="unread")),
        ("1.4-1.10", Visit(mark="unread")),
        ("1.4取消", Visit(mark="unread")),
    ],
)
def test_what_is_written_in_place_of_a_date(tracked, cell, visit):
    snapshot = tracked(HEADER, ["P1", "2026.12.7", cell, "在组"], encoding="gbk")
    assert snapshot.participants[0].visits["V2"] == visit
    assert [cell.where for cell in snapshot.unread] == ["C2"] * (visit.mark == "unread")
    assert len(unschedulable(study(V2), snapshot.participants, day("2027-01-05"))) == len(snapshot.unread)


@pytest.mark.parametrize(
    ("cell", "status", "unread"),
    [("已脱落（搬家）", "withdrawn", 0), ("退出治疗", "off_treatment", 0), ("死亡 2027.1.2", "died", 0)]
    + [(cell, "active", 1) for cell in ("拟退出", "完成V2", "脱落？", "未脱落")],
)
def test_only_a_plain_exit_ends_reminders(tracked, cell, status, unread):
    snapshot = tracked(HEADER, ["P1", "2026.12.7", "", cell])
    assert (snapshot.participants[0].status, len(snapshot.unread)) == (status, unread)


@pytest.mark.parametrize("heading", ["V2计划日期", "V2", "V2计划完成日期", "V2计划/实际", "V2体重"])
def test_a_planned_date_is_never_taken_as_held(tracked, heading):
    with pytest.raises(ReadFailed, match="V2 的实际日期列"):
        tracked(["筛选号", "入组日期", heading], ["P1", "2026.12.7", "2027.1.4"])


def test_headings_of_ones_own(tracked):
    settings = """visits = [{ id = "V2", week = 4, date_field = "来院那天" }]
        [fields]
        id = "代号"
        site_digits = 2
        id_digits = 5
        dates.enrolled = "起点"
        values = { "体重" = "kg", "手机" = "手机" }"""
    snapshot = tracked(
        ["代号", "起点", "来院那天", "kg", "手机"], ["2007", "20261207", "2027/1/4", "61", "5550100"], settings=settings
    )
    (person,) = snapshot.participants
    assert (person.id, person.site, person.values) == ("02007", "02", {"体重": "61"})
    assert person.visits["V2"].actual == day("2027-01-04")


def test_a_row_for_each_visit(tracked):
    header = ["受试者编号", "入组日期", "访视", "计划日期", "实际日期"]
    snapshot = tracked(header, ["P1", "2026.12.7", "访视2", "", "2027.1.5"], ["P1", "2026.12.7", "V9", "", "2027.1.6"])
    assert snapshot.participants[0].visits == {"V2": Visit(actual=day("2027-01-05"))}
    assert [cell.where for cell in snapshot.unread] == ["C3"]


def test_one_id_at_two_sites_is_refused(tracked):
    with pytest.raises(ReadFailed, match="中心却不同"):
        tracked([*HEADER, "中心"], ["001", "2026.12.7", "", "", "01"], ["001", "2026.12.8", "", "", "02"])


def test_rows_that_disagree_or_lack_an_id_are_listed(tracked):
    snapshot = tracked(HEADER, ["P1", "2026.12.7", "", ""], ["P1", "2026.12.8", "", ""], ["", "2026.12.9", "", ""])
    assert sorted(cell.where for cell in snapshot.unread) == ["A4", "B3"]


def test_hard_rules_find_faults_and_say_what_they_could_not_check(tracked):
    rule = """rules = [{ field = "age", message = "年龄须在18至75岁", logic = '{"<=": [18, {"var": "age"}, 75]}' }]"""
    rows = [["P1", "40岁", ""], ["P2", "80", ""], ["P3", "", "在组"], ["P4", "90", "筛败"]]
    snapshot = tracked(["筛选号", "年龄", "状态"], *rows, settings=rule)
    assert [(finding.subject, finding.kind) for finding in snapshot.findings] == [("P2", "rule")]
    assert [item.subject for item in snapshot.unchecked] == ["P3"]


def test_a_screen_failure_written_in_place_of_the_date_is_not_enrolled(tracked):
    (person,) = tracked(HEADER, ["P1", "筛败", "", ""]).participants
    assert (person.status, person.enrolled) == ("screen_failed", False)


def test_an_address_does_not_name_an_arms_sheet(tmp_path):
    (tmp_path / "t.xlsx").write_bytes(write_workbook({"A组": [HEADER, ["P1", "2026.12.7", "上周", ""]]}))
    snapshot = read(study(V2, 'kind = "tracker", path = "t.xlsx"', tmp_path))
    assert [cell.where for cell in snapshot.unread] == ["C2"]
    assert "A组" not in str(snapshot)
