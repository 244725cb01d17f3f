"""The inserts pack and a drug's card. Every insert here is invented."""

import asyncio
import gzip
import io
import json
import zipfile

import docx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.errors import UserError
from engine.files import packs as engine_packs
from engine.files.tables import write_workbook
from engine.turn.quoting import quote
from skills.medication import checker as checking
from skills.medication import packs
from skills.medication.card import card
from skills.medication.evidence import bans, clauses, grounds, sources
from tests.support.fakes.model import call

INSERTS = [
    {
        "name": "杏林安神丸",
        "brand": "杏林安",
        "ingredients": "酸枣仁、布洛芬。辅料为乙醇。",
        "contraindications": "1.脾胃虚寒者禁用。2.严重高血压、2岁以下儿童禁用。3.糖尿病患者慎用。4.对本品过敏者禁用。",
    },
    {"name": "盐酸氨溴索片", "contraindications": "痛风患者禁用。禁止与氯雷他定合用。", "elderly": "无特殊禁忌。"},
    {"name": "盐酸氨溴索注射液", "contraindications": "青光眼患者禁用。"},
    {"name": "布洛芬片", "contraindications": "活动性消化性溃疡者禁用。", "interactions": "与华法林同用可致出血。"},
    {"name": "杏林感冒散", "indications": "感冒。"},
]
TEXT = "杏林片说明书\n【药品名称】\n通用名称：杏林片\n商品名称：杏林康\n"
TEXT += "【禁忌】\n孕妇禁用。详见【注意事项】。\n【贮藏】密封。\n"
US = {
    "effective_time": "20240101",
    "openfda": {"generic_name": ["WARFARIN SODIUM"], "route": ["ORAL"]},
    "contraindications": ["Invented text. Not for use in pregnancy."],
}


def json_lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()


def install(folder, name="inserts.jsonl", content=None):
    (path := folder / name).write_bytes(content or json_lines(INSERTS))
    return packs.INSERTS.add(path)


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XINGLIN_STATE_DIR", str(folder := tmp_path_factory.mktemp("inserts")))
        install(folder)
        return checking.build()


@pytest.mark.parametrize(
    ("text", "action"),
    [
        ("痛风，氨溴索", "BLOCK"),
        ("氨溴索片和开瑞坦", "BLOCK"),
        ("没有痛风，氨溴索", "PASS"),
        ("80岁，氨溴索", "PASS"),
        ("青光眼，氨溴索片", "PASS"),  # another dosage form's clause
        ("青光眼，静滴氨溴索", "BLOCK"),
        ("脾胃虚寒，杏林安神丸", "BLOCK"),  # in no vocabulary
        ("脾胃有些虚寒，吃杏林安", "BLOCK"),
        ("没有脾胃虚寒，杏林安神丸", "PASS"),
        ("脾胃虚寒，已停用杏林安神丸，吃氨溴索", "PASS"),
        ("1岁，杏林安神丸", "BLOCK"),
        ("5岁，杏林安神丸", "PASS"),
        ("严重高血压，杏林安神丸", "BLOCK"),
        ("糖尿病，杏林安神丸", "PASS"),  # only 慎用
        ("过敏性鼻炎，青霉素过敏，杏林安神丸", "PASS"),
        ("胃溃疡，杏林安神丸", "BLOCK"),  # by its ingredient's rule
        ("杏林感冒散", "CLARIFY"),  # its insert gives nothing to check
        ("1床痛风，用阿莫西林；2床咳嗽，用氨溴索", "PASS"),
    ],
)
def test_a_clause_that_matches_the_chart_is_a_finding(packed, text, action):
    assert packed.check(text).action == action


def test_an_unmet_qualifier_never_blocks(packed):
    verdict = packed.check("小孩，杏林安神丸")
    assert verdict.action == "CLARIFY"
    assert "2岁以下" in verdict.findings[0].quotes[0].text
    assert [question.about for question in verdict.questions] == ["age"]
    assert packed.check("高血压，杏林安神丸").action != "BLOCK"


def test_a_rule_s_finding_quotes_the_insert(packed):
    verdict = packed.check("胃溃疡，布洛芬和华法林")
    quotes = [quote for finding in verdict.to_json()["findings"] for quote in finding["quotes"]]
    assert {"title": "布洛芬片", "section": "禁忌", "text": "活动性消化性溃疡者禁用。"} in quotes
    assert "《布洛芬片说明书》【药物相互作用】“与华法林同用可致出血。”" in grounds.explain(verdict)
    assert verdict.findings[0].rule in grounds.explain(verdict)


def test_a_clause_that_was_judged_already_is_only_a_note(tmp_path, monkeypatch):
    install(tmp_path)
    (table := tmp_path / "本院.csv").write_text("药品,冲突对象,级别\n氨溴索,氯雷他定,可合用\n", encoding="utf-8")
    packs.RULES.add(table)
    monkeypatch.setattr(bans, "_set_aside", lambda: [(frozenset(["氨溴索"]), ["痛风"], "已过时")])
    findings = checking.build().check("痛风，氨溴索，氯雷他定").findings
    assert [(finding.severity, len(finding.quotes)) for finding in findings] == [("minor", 1)] * 2


def word_file():
    document = docx.Document()
    for line in TEXT.splitlines():
        document.add_paragraph(line)
    document.save(output := io.BytesIO())
    return output.getvalue()


ROWS = [["通用名称", "商品名称", "禁忌症"], ["杏林片", "杏林康", "孕妇禁用。"]]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.jsonl.gz", gzip.compress(json_lines([dict(zip(*ROWS, strict=True))]))),
        ("a.xlsx", write_workbook({"表": ROWS})),
        ("a.csv", "\n".join(map(",".join, ROWS)).encode("gbk")),
        ("a.txt", TEXT.encode()),
        ("a.docx", word_file()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_format_is_read(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    (insert,) = sources.read(tmp_path)
    assert (insert.name, insert.brand, list(insert.sections)) == ("杏林片", "杏林康", ["禁忌"])
    assert insert.sections["禁忌"].startswith("孕妇禁用。")


def test_us_labels_are_marked_and_the_newest_is_kept(xinglin, tmp_path):
    older = US | {"effective_time": "20100101", "contraindications": ["Older text."]}
    (folder := tmp_path / "labels").mkdir()
    with zipfile.ZipFile(folder / "drug-label-0001-of-0001.json.zip", "w") as archive:
        archive.writestr("part.json", json.dumps({"meta": {}, "results": [older, US, older, {"openfda": {}}]}))
    assert "1 份是美国说明书" in xinglin("data", "add", "inserts", folder).stdout
    assert "1 份说明书" in xinglin("data", "list").stdout
    assert json.loads(xinglin("drug", "华法林", "--json").stdout)["quotes"] == [
        {"title": "WARFARIN SODIUM（美国说明书）", "section": "禁忌", "text": US["contraindications"][0]}
    ]
    assert "没有认出" in xinglin("drug", "没有的药", ok=False).stderr


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("a.jsonl", json_lines(INSERTS) + b"{", "第6行"),
        ("a.jsonl", b'{"contraindications": "x"}', "应有药品名称"),
        ("a.jsonl.gz", gzip.compress(json_lines(INSERTS))[:-20], "无法读取"),
        ("a.json", b'{"results": [{', "不是完整的 openFDA"),
        ("a.txt", "会议记录".encode(), "没有找到【禁忌】"),
        ("a.txt", (TEXT + TEXT.replace("杏林片", "橘井片")).encode(), "每份存一个文件"),
    ],
    ids=range(6),
)
def test_a_bad_file_is_named(tmp_path, name, content, complaint):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=complaint):
        list(sources.read(tmp_path))


def test_a_bad_pack_changes_nothing(tmp_path):
    before = install(tmp_path)
    with pytest.raises(UserError):
        install(tmp_path, content=json_lines(INSERTS) + b"{")
    assert packs.INSERTS.installed() == before


@given(
    st.lists(st.sampled_from([*"。；、，（）\n 1.对或肝肾", "禁用", "慎用", "过敏", "患者", "功能不全"])).map("".join)
)
def test_every_clause_is_verbatim(section):
    assert all(clause.text in section for clause in clauses.parse(section, "contraindicated"))


def test_a_quotation_is_the_source_s_whole_sentence():
    source = "饭后服用。本品不可用于\n孕妇。密封保存。"
    assert quote("可用于孕妇", source, "方案", page=3).text == "《方案》第3页\n“本品不可用于\n孕妇。”"
    assert quote("可以用于孕妇", source, "方案") is None


def test_a_card_holds_rules_doses_and_the_insert(packed):
    found = card(packed, "芬必得")
    assert "消化性溃疡" in found.rules["禁用于"]
    assert found.doses[0] in found.short()
    assert "活动性消化性溃疡者禁用。" in found.short()
    assert "与华法林同用" in found.full(["药物相互作用"])
    assert "活动性消化性溃疡者" not in found.full(["药物相互作用"])


async def test_chat_shows_cards_and_quotes(bot, tmp_path, monkeypatch):
    monkeypatch.setattr(engine_packs, "RECHECK_SECONDS", 0)
    await asyncio.to_thread(install, tmp_path)
    assert "“脾胃虚寒者禁用。”" in await bot.ask("doc", "脾胃虚寒，能吃杏林安神丸吗")
    assert "⛔" not in await bot.ask("doc", "换个病人，杏林安神丸和氨溴索能一起吃吗")
    assert "“脾胃虚寒者禁用。”" in await bot.ask("doc", "他脾胃有些虚寒")
    assert "活动性消化性溃疡者禁用" in await bot.ask("doc2", "布洛芬的禁忌")
    assert "与华法林同用" in await bot.ask("doc2", "说明书 布洛芬 相互作用")
    assert "⛔" in await bot.ask("doc2", "胃溃疡用布洛芬的禁忌")


async def test_the_model_reads_an_insert_and_quotes_only_its_words(bot, tmp_path, monkeypatch):
    monkeypatch.setattr(engine_packs, "RECHECK_SECONDS", 0)
    await asyncio.to_thread(install, tmp_path)
    bot.model.script(
        call("look_up_drug", name="氨溴索", sections=["禁忌"]),
        call("quote_insert", name="氨溴索", text="痛风患者可用"),
        call("quote_insert", name="氨溴索", text="痛风患者禁用"),
        "",
    )
    assert await bot.ask("doc", "帮我翻翻那份资料") == "《盐酸氨溴索片说明书》【禁忌】\n“痛风患者禁用。”"
    assert "禁止与氯雷他定合用" in str(bot.model.requests[1])
