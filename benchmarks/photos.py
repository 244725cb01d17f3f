"""How well photos of printed orders are read.

python -m benchmarks.photos [--seed N] [--pages N] [--blur X] [--unseen] [--real] [--show]

A line is right when its drug, dose and frequency are. It is silently wrong when it is not, and nothing asks about it.
"""

import argparse
import json
import random
import re
from collections import Counter
from math import isclose
from pathlib import Path

import psutil

from engine.files import ocr
from engine.text.folding import key
from skills.medication.checker import CHECKER
from skills.medication.orders import Regimen
from skills.medication.photos.reading import BLURRED, read_page
from skills.medication.reading.regimen import read_regimen
from tests.support.sheets import FONTS, Sheet, orders, photographed

REAL = Path(__file__).resolve().parents[2] / "shared/photos"
PATIENT = (70, "姓名：王建国"), (400, "性别：男"), (640, "年龄：67岁"), (900, "科室：内科"), (1180, "床号：12")


def prescription(sheet, listed, rng):
    sheet.line((70, "Rp:"))
    for number, order in enumerate(listed, 1):
        sheet.line((110, f"{number}. {order.name}"), (650, order.size), (1000, f"×{rng.randint(1, 4)}盒"), gap=1.5)
        sheet.line((190, f"用法：每次{order.dose}"), (560, order.chinese), (860, order.route), gap=2)


def standing_orders(sheet, listed, rng):
    columns = {"日期": 110, "时间": 110, "医嘱内容": 700, "医师": 120, "护士": 120, "停止时间": 200}
    contents = ["一级护理", "低盐低脂饮食", *(f"{o.name} {o.dose} {o.route} {o.latin}" for o in listed)]
    sheet.table(columns, [["03-12", f"09:{rng.randint(10, 59)}", each, "李明", "赵红", ""] for each in contents])


def grid(sheet, listed, rng):
    columns = {"序号": 80, "药品名称": 360, "规格": 230, "剂量": 110, "单位": 90, "频次": 100, "途径": 150, "数量": 100}
    rows = [
        [str(at), o.name, o.size, *re.findall(r"[\d.]+|\D+", o.dose), o.latin, o.route, "2", f"{rng.random() * 90:.2f}"]
        for at, o in enumerate(listed, 1)
    ]
    sheet.table(columns | {"单价": 130}, rows, centred=True)


def discharge_list(sheet, listed, rng):
    sheet.line((70, "出院带药："))
    for number, order in enumerate(listed, 1):
        sheet.line(
            (110, f"{number}、{order.name}（{order.strength}） 每次{order.dose}，{order.chinese}，{order.route}；")
        )


def narrow_names(sheet, listed, rng):
    columns = {"药品名称": 210, "规格": 240, "单次用量": 170, "用法": 170, "频率": 230, "天数": 110, "总量": 130}
    rows = [[o.name, o.size, o.dose, o.route, o.chinese, str(rng.randint(3, 14)), o.pack] for o in listed]
    sheet.table(columns, rows, ruled=rng.random() < 0.5)


def latin_sig(sheet, listed, rng):
    for order in listed:
        sheet.line((110, order.name), gap=1.4)
        sheet.line((170, f"规格：{order.size}"), (700, f"数量：{rng.randint(1, 3)}盒"), gap=1.4)
        sheet.line((170, f"Sig: {order.dose}  {order.latin.capitalize()}  {order.route}"), gap=1.9)


def ward_screen(sheet, listed, rng):
    columns = {
        "开立时间": 190,
        "类型": 100,
        "项目名称": 350,
        "频度": 110,
        "每次量": 150,
        "给药方式": 160,
        "包装规格": 220,
    }
    rows = [["03-12 08:30", "长期", o.name, o.latin.upper(), o.dose, o.route, o.size, "李明"] for o in listed]
    sheet.table(columns | {"开立人": 120}, rows, ruled=False)


def priced_prescription(sheet, listed, rng):
    sheet.line((90, "药品名称"), (560, "规格"), (880, "数量"), (1100, "金额"))
    for order in listed:
        price = f"{rng.random() * 200:.2f}"
        sheet.line((90, order.name), (560, f"{order.strength}×{order.pack}/盒"), (880, "1盒"), (1100, price), gap=1.4)
        sheet.line((150, f"{order.route}  {order.dose}/次  {order.chinese}  共7天"), gap=2)


def infusion_card(sheet, listed, rng):
    columns = {"组": 70, "药名及规格": 560, "用量": 170, "执行频率": 230, "执行时间": 170, "签名": 150}
    rows = [[str(at), f"{o.name}[{o.size}]", o.dose, o.chinese, "08:00", ""] for at, o in enumerate(listed, 1)]
    sheet.table(columns, rows, centred=True)


def pharmacy_labels(sheet, listed, rng):
    for order in listed:
        sheet.line((100, f"【药品】{order.name}"), (800, f"【规格】{order.size}"), gap=1.4)
        sheet.line((100, f"【用法用量】{order.route}，一次{order.dose}，{order.chinese}"), gap=2.1)


def temporary_orders(sheet, listed, rng):
    columns = {
        "下达时间": 200,
        "临时医嘱": 330,
        "一次剂量": 160,
        "给药途径": 170,
        "频次": 110,
        "医生签名": 150,
        "执行护士": 150,
    }
    rows = [["3/12 10:05", o.name, o.dose, o.route, o.latin, "李明", "赵红"] for o in listed]
    sheet.table(columns, [["3/12 10:00", "血常规", "", "", "st", "李明", "赵红"], *rows], centred=True)


def reconciliation_form(sheet, listed, rng):
    columns = {"编号": 90, "药物（通用名）": 260, "用法用量": 330, "开始日期": 190, "来源": 120, "是否继续": 150}
    rows = [
        [str(at), o.name, f"{o.dose} {o.chinese} {o.route}", "2025-11-03", "自备", "是"]
        for at, o in enumerate(listed, 1)
    ]
    sheet.table(columns, rows)


def receipt(sheet, listed, rng):
    for number, order in enumerate(listed, 1):
        sheet.line((80, f"({number}){order.name} {order.strength}/{order.pack[-1]}"), (900, order.pack), gap=1.4)
        sheet.line((420, order.dose), (600, order.route), (800, order.latin), (950, f"{rng.randint(3, 14)}天"), gap=1.8)


def phone_app(sheet, listed, rng):
    for order in listed:
        sheet.line((90, f"{order.name} {order.size}"), (1150, f"x{rng.randint(1, 3)}"), gap=1.5)
        sheet.line(
            (90, f"{order.chinese}，每次{order.dose}，{order.route}"), (1150, f"¥{rng.random() * 80:.2f}"), gap=2.2
        )


def dispensing_list(sheet, listed, rng):
    columns = {"货位": 100, "品名": 290, "规格": 210, "发药数": 120, "每次剂量": 160, "用药频次": 220, "用法": 160}
    rows = [[f"A{rng.randint(10, 99)}", o.name, o.size, o.pack, o.dose, o.chinese, o.route] for o in listed]
    sheet.table(columns, rows, ruled=False)


def clinic_note(sheet, listed, rng):
    sheet.line((70, "处理意见："))
    for number, order in zip("①②③④⑤⑥⑦⑧⑨", listed, strict=False):
        sheet.line(
            (100, number + order.name), (520, order.dose), (700, order.latin), (830, order.route), (1030, "×7天")
        )


def medication_record(sheet, listed, rng):
    columns = {"起始日期": 160, "长期医嘱": 380, "剂量": 140, "用法": 250, "医师签名": 150, "核对者": 130, "备注": 150}
    rows = [["03.12", o.name, o.dose, f"{o.route} {o.latin}", "李明", "赵红", rng.choice(["", "自备"])] for o in listed]
    sheet.table(columns, rows)


TUNED = [prescription, standing_orders, grid, discharge_list, narrow_names]
TUNED += [latin_sig, ward_screen, priced_prescription, infusion_card]
TUNED += [pharmacy_labels, temporary_orders, reconciliation_form, receipt]
UNSEEN = [phone_app, dispensing_list, clinic_note, medication_record]


def photo(layout, rng, blur):
    listed = orders(rng, rng.randint(5, 9))
    sheet = Sheet("杏林医院", rng.choice(FONTS), rng.randint(23, 28))
    sheet.line(*PATIENT)
    sheet.line((70, "临床诊断：高血压，2型糖尿病"), (900, "日期：2026-03-12"), gap=2.2)
    layout(sheet, listed, rng)
    sheet.line((70, "医师：李明"), (600, "审核：陈静"), (1050, "金额：128.50元"))
    return photographed(sheet.page(), rng, blur), listed


def outcome(order, reading, checker):
    name, dose = checker.resolve(order.name)[0], read_regimen(order.dose).dose
    facts = checker.read(reading.text)
    found = next((drug for drug in facts.drugs if drug.name == name), None)
    if found is None:  # a misread name counts as asked about only if a question quotes most of it
        questions = [*(doubt.line for doubt in reading.doubts), *(unknown.text for unknown in facts.unknown)]
        return (
            "asked" if any(len(set(order.name) & set(each)) > len(order.name) / 2 for each in questions) else "silent"
        )
    asked = any(found.text in doubt.line for doubt in reading.doubts)
    read = found.regimen or Regimen()
    if (
        read.dose
        and read.dose.unit == dose.unit
        and isclose(read.dose.value, dose.value)
        and read.per_day == order.per_day
    ):
        return "right, asked" if asked else "right"
    return "asked" if asked else "silent"


def child_seconds():
    return sum(sum(psutil.Process(child.pid).cpu_times()[:2]) for child in ocr.CHILD.idle)


def rendered(layouts, seed, pages, blur, show):
    checker, total, seconds = CHECKER.get(), Counter(), []
    for layout in layouts:
        counts = Counter()
        for number in range(pages):
            data, listed = photo(layout, random.Random(f"{seed} {layout.__name__} {number}"), blur)
            before = child_seconds()
            reading = read_page(checker, ocr.read_picture(data))
            seconds.append(child_seconds() - before)
            outcomes = {order: outcome(order, reading, checker) for order in listed}
            if BLURRED in reading.doubts:
                outcomes = {order: "right, asked" if "right" in how else "asked" for order, how in outcomes.items()}
            counts.update(outcomes.values())
            if show and (
                faults := [(o.name, o.dose, o.latin, how) for o, how in outcomes.items() if "right" not in how]
            ):
                print(number, faults, reading.text, *reading.doubts, sep="\n")
        print(layout.__name__, dict(counts))
        total += counts
    lines, right = total.total(), total["right"] + total["right, asked"]
    print(f"{lines} lines: {right / lines:.1%} right, {total['silent'] / lines:.1%} silently wrong; {dict(total)}")
    print(f"CPU a page: median {sorted(seconds)[len(seconds) // 2]:.1f} s, most {max(seconds):.1f} s")


def real(show):
    checker = CHECKER.get()
    for entry in map(json.loads, (REAL / "truth.jsonl").read_text().splitlines()):
        before = child_seconds()
        reading = read_page(checker, ocr.read_picture((REAL / "data" / entry["file"]).read_bytes()))
        counts, read = Counter(), key("".join([reading.text, *reading.aside]))
        for item in entry["items"]:
            start = key(item.get("drug") or item["test"] + item["value"])
            counts["found"] += start in read
            counts["with its unit"] += bool(item.get("unit")) and start + key(item["unit"]) in read
        print(entry["file"], len(entry["items"]), dict(+counts), f"{child_seconds() - before:.1f} s")
        if show:
            print(reading.text, *reading.doubts, sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--pages", type=int, default=10, help="for each layout")
    parser.add_argument("--blur", type=float, default=1, help="2 is a photo out of focus")
    parser.add_argument("--unseen", action="store_true", help="the layouts that the reader was not tuned on")
    parser.add_argument("--real", action="store_true", help="the pictures in ../shared/photos")
    parser.add_argument("--show", action="store_true", help="print what was misread")
    options = parser.parse_args()
    if options.real:
        real(options.show)
    else:
        rendered(UNSEEN if options.unseen else TUNED, options.seed, options.pages, options.blur, options.show)
