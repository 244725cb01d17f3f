import asyncio
import gzip
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from engine.errors import UserError
from engine.files import packs as engine_packs
from engine.files import tables
from skills.medication import checker as checking
from skills.medication import packs
from skills.medication.rules import hospital

HEADER = "DDInterID_A,Drug_A,DDInterID_B,Drug_B,Level\n"
# Invented, to tell the levels and layers apart.
DDINTER = HEADER + "\n".join(
    [
        "1,Ambroxol,2,Loratadine,Major",
        "1,Ambroxol,3,Amoxicillin,Moderate",
        "1,Ambroxol,4,Metformin,Unknown",
        "1,Ambroxol,5,Timolol (ophthalmic),Major",
        "1,Ambroxol,6,Zorblaxine,Major",
        "7,Acetylsalicylic acid,8,Clopidogrel,Major",
    ]
)


def saved(folder, name, content, encoding="utf-8"):
    (path := folder / name).write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
    return path


def outcomes(*texts):
    checker = checking.build()
    return [checker.check(text).action for text in texts]


def test_ddinter_is_added_listed_and_removed(xinglin, tmp_path):
    (folder := tmp_path / "ddinter").mkdir()
    saved(folder, "ddinter_downloads_code_A.csv.gz", gzip.compress(DDINTER.encode()))
    assert "非商业" in xinglin("data", "add", "ddinter", folder).stdout
    assert "Major 3 对" in xinglin("data", "list").stdout

    checker = checking.build()
    assert [finding.sources for finding in checker.check("氨溴索、氯雷他定").alerts] == [("DDInter",)]
    assert [finding.severity for finding in checker.check("氨溴索、阿莫西林").findings] == ["minor"]
    assert checker.check("氨溴索、zorblaxine").action == "WARN"
    assert not any(checker.check(text).findings for text in ("氨溴索、二甲双胍", "氨溴索、噻吗洛尔"))
    assert checker.check("阿司匹林、氯吡格雷").action == "PASS"

    xinglin("data", "remove", "ddinter")
    assert outcomes("氨溴索、氯雷他定") == ["PASS"]
    assert "没有安装" in xinglin("data", "remove", "ddinter", ok=False).stderr


def test_fetch_installs_all_of_the_files_or_none(xinglin, tmp_path):
    names = [url.rpartition("/")[2] for url in packs.DDINTER.urls]
    for name in names[:-1]:
        saved(tmp_path, name, DDINTER)
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        fetch = partial(xinglin, "data", "fetch", "ddinter", "--mirror", f"http://127.0.0.1:{server.server_port}")
        assert names[-1] in fetch(ok=False, no_proxy="127.0.0.1").stderr
        assert packs.DDINTER.installed() is None
        saved(tmp_path, names[-1], HEADER)
        assert "Major 3 对" in fetch(no_proxy="127.0.0.1").stdout
        server.shutdown()


def test_the_hospital_adds_regrades_and_silences(checker, tmp_path):
    (ulcer,) = checker.check("胃溃疡，布洛芬").findings
    (statin,) = checker.check("氨氯地平，辛伐他汀").findings
    rules = [
        ["药剂科审方规则"],
        ["编号", "药品", "冲突对象", "级别", "机制", "建议"],
        ["", "杏林止咳方、沐舒坦", "年龄<6", "禁忌", "本院规定", "换药"],
        ["", "华法林", "胺碘酮", "可合用", "", ""],
        [ulcer.rule, "", "", "提示", "", ""],
        [statin.rule, "", "", "关闭", "", ""],
    ]
    names = [["名称", "对应成分"], ["杏林止咳方", "可待因+愈创甘油醚"], ["杏林宁", "华法林"]]
    path = saved(tmp_path, "本院.xlsx", tables.write_workbook({"规则": rules, "名称": names}))
    with pytest.raises(engine_packs.Unconfirmed) as weakening:
        packs.RULES.add(path)
    packs.RULES.add(path, confirmed=weakening.value.token)
    exported = hospital.workbook(checker.knowledge, packs.RULES.read())
    assert packs.RULES.add(saved(tmp_path, "导出.xlsx", exported)).summary == "4 条规则，2 个名称"
    checker = checking.build()
    assert [(f.severity, f.sources) for f in checker.check("5岁，氨溴索").findings] == [
        ("contraindicated", ("本院规则",))
    ]
    assert checker.check("杏林宁，孕妇").action == "BLOCK"
    assert checker.check("杏林止咳方，可待因过敏").action == "BLOCK"
    assert checker.check("胃溃疡，布洛芬").action == "WARN"  # the rule for any history of ulcer still holds
    assert not any(checker.check(text).findings for text in ("华法林，胺碘酮", "氨氯地平，辛伐他汀"))


@pytest.mark.parametrize(
    ("row", "complaint"),
    [
        (",华法林,没有的药,严重,机制,建议", "第3行: “没有的药”没有定义"),
        (",华法林,氨溴索,很重,机制,建议", "第3行: 级别“很重”"),
        (",华法林,氨溴索,严重,,", "第3行: 缺少机制或建议"),
        ("pain-99999,,,关闭,,", "第3行: 没有编号为 pain-99999"),
    ],
)
def test_a_bad_pack_names_the_row_and_changes_nothing(tmp_path, row, complaint):
    good = "编号,药品,冲突对象,级别,机制,建议\n,氨溴索,氯雷他定,严重,机制,建议\n"
    packs.RULES.add(saved(tmp_path, "good.csv", good, "gbk"))
    before = packs.RULES.read()
    with pytest.raises(UserError, match=complaint):
        packs.RULES.add(saved(tmp_path, "bad.csv", good + row))
    assert packs.RULES.read() == before


def test_the_exported_workbook_can_be_edited_and_added_back(xinglin, checker, tmp_path):
    xinglin("export-rules", path := tmp_path / "rules.xlsx")
    assert "无法写入" in xinglin("export-rules", path, ok=False).stderr
    sheets = {sheet.name: sheet.rows for sheet in tables.read_sheets(path)}
    assert len(sheets["规则"]) == len(checker.knowledge.rules) + 1
    sheets["规则"][1][7] = "请咨询本院药师"
    assert (
        packs.RULES.add(saved(tmp_path, "edited.xlsx", tables.write_workbook(sheets))).summary == "1 条规则，0 个名称"
    )


def test_a_pack_of_another_format_is_refused(tmp_path):
    packs.DDINTER.add(saved(tmp_path, "a.csv", DDINTER))
    packs.DDINTER.path.write_bytes(packs.DDINTER.path.read_bytes().replace(b'"format": 1', b'"format": 99'))
    with pytest.raises(UserError, match="另一版本"):
        checking.build()


async def test_a_running_server_picks_a_pack_up(bot, tmp_path, monkeypatch):
    monkeypatch.setattr(engine_packs, "RECHECK_SECONDS", 0)
    assert "未查到" in await bot.ask("doc", "氨溴索和氯雷他定")
    await asyncio.to_thread(lambda: packs.DDINTER.add(saved(tmp_path, "a.csv", DDINTER)))
    assert "DDInter" in await bot.ask("doc", "氨溴索和氯雷他定")
