"""Photos of orders and results, through the real recogniser."""

import io
import json
import random

import pytest
from PIL import Image
from typer.testing import CliRunner

from benchmarks import photos
from bot.features.medication.commands import app
from engine.errors import UserError
from engine.files import child, ocr
from skills.medication.checker import CHECKER
from skills.medication.photos.reading import check_photo
from tests.support.sheets import Sheet, encoded, needs_fonts, picture

ORDER = "地高辛片 0.125mg qd"


@pytest.fixture(autouse=True)
def fonts():
    needs_fonts()


def read(data):
    return check_photo(CHECKER.get(), data)


@pytest.mark.parametrize("layout", photos.TUNED)
def test_each_layout_is_read_from_a_tilted_and_shaded_photo(layout):
    data, listed = photos.photo(layout, random.Random(0), blur=0.6)
    reading, _ = read(data)
    assert all("right" in photos.outcome(order, reading, CHECKER.get()) for order in listed), reading.text


@pytest.mark.parametrize("angle", [90, 180, 270])
def test_a_page_may_lie_any_way_up(angle):
    turned = Image.open(io.BytesIO(picture("临床诊断：心房颤动", ORDER))).rotate(angle, expand=True)
    assert read(encoded(turned))[0].text.replace(" ", "").endswith(ORDER.replace(" ", ""))


@pytest.mark.parametrize(
    ("line", "asked"),
    [
        ("地高辛片 025mg qd", "小数点"),
        ("地高辛片 0,25mg qd", "0.25"),
        ("华法林钠片 2.5mg*60片 每次25mg qd", "10 倍"),
        ("地高辛片 0.25mg", "没读到频次"),
        ("地高辛片 0.25mg qd 15mg 40mg", "不知道是剂量"),
        ("某某某某 25mg qd", "没认出药名"),
    ],
)
def test_what_may_be_misread_is_asked_about(line, asked):
    reading, verdict = read(picture("孟鲁司特钠片 10mg qn", line))
    assert [asked in doubt.why for doubt in reading.doubts] == [True]
    assert asked in verdict.to_json()["question"]


def test_a_photo_out_of_focus_is_never_silently_wrong():
    data, listed = photos.photo(photos.prescription, random.Random("2 prescription 1"), blur=1.8)
    reading, verdict = read(data)
    assert not all("right" in photos.outcome(order, reading, CHECKER.get()) for order in listed)
    assert "最好拍清楚再发" in verdict.to_json()["question"]


def test_orders_side_by_side_keep_their_own_usage():
    _, verdict = read(picture("阿莫西林胶囊\t\t氯雷他定片", "用法：0.5g tid\t\t用法：10mg qd"))
    assert {drug.name: drug.regimen.per_day for drug in verdict.facts.drugs} == {"阿莫西林": 3, "氯雷他定": 1}


def test_a_result_is_paired_with_its_item_and_not_with_its_range():
    sheet, others = Sheet(), [["大血小板计数", "30-90", "36", "10^9/L"], ["球蛋白", "20-30", "23.8", "g/L"]]
    columns = {"项目": 200, "参考范围": 220, "结果": 160, "单位": 200}
    sheet.table(columns, [["肌酐", "57-111", "356", "umol/L"], ["血钾", "3.5-5.3", "6.1", "mmol/L"], *others])
    reading, verdict = read(encoded(sheet.page()))
    assert [entity.text.split()[:2] for entity in verdict.facts.entities] == [["肌酐", "356"], ["血钾", "6.1"]]
    assert not verdict.facts.unknown
    assert "大血小板计数 36 10^9/L" in reading.shown


def test_a_pack_is_one_drug_and_no_patient():
    _, verdict = read(
        picture("布洛芬缓释胶囊\tOTC", "IBUPROFEN", "适应症：用于缓解偏头痛。消化性溃疡者禁用，详见说明书。")
    )
    assert ([entity.name for entity in verdict.facts.entities], verdict.findings) == (["布洛芬"], [])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (lambda: b"", "不是能读的图片"),
        (lambda: picture(ORDER)[:900], "已损坏"),
        (lambda: encoded(Image.new("1", (9000, 9000))), "太大"),
        (lambda: encoded(Image.new("L", (1, 1))), "手写"),
        (lambda: encoded(Image.new("RGBA", (600, 400))), "手写"),
    ],
)
def test_what_is_no_page_is_refused_in_words(data, cause):
    with pytest.raises(UserError, match=cause):
        read(data())


def test_the_child_leaves_when_idle_and_comes_back_after_a_crash(monkeypatch):
    data = picture(ORDER)
    read(data)
    [process] = ocr.CHILD.idle
    process.kill()
    process.wait()
    monkeypatch.setattr(child, "IDLE_SECONDS", 0.5)
    assert "地高辛" in ocr.read_picture(data).text
    assert all(process.wait(30) for process in list(ocr.CHILD.idle))


def test_the_command_checks_an_image(tmp_path):
    (path := tmp_path / "处方.png").write_bytes(picture("诊断：胃溃疡", "布洛芬片 0.2g tid"))
    verdict = json.loads(CliRunner().invoke(app, ["check", "--image", str(path), "--json"]).stdout)
    assert (verdict["action_type"], verdict["doubts"]) == ("BLOCK", [])
    assert "从图片读到" in CliRunner().invoke(app, ["check", "--image", str(path)]).stdout


def test_a_strength_with_its_label_leaves_the_dose_alone():
    for text in ("地高辛片 规格：0.25mg*30片 Sig: 0.125mg qd", "地高辛注射液 0.5mg/支 1支 0.125mg qd"):
        assert CHECKER.get().check(text).to_json()["orders"][0]["dose"] == {"value": 0.125, "unit": "mg"}
