"""Reading and searching one file."""

import contextlib
import io
import json
from itertools import pairwise

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from hypothesis import given
from hypothesis import strategies as st

from bot.demo.protocol import sample_protocol, word_file
from engine.errors import UserError
from engine.files.documents.blocks import Block
from engine.files.documents.reading import read_document
from skills.documents.text.body import Body
from skills.documents.text.index import Index
from skills.documents.text.terms import weighted_terms
from tests.documents.pdfs import pdf, table

SCHEDULE = [
    ["Visit", "1", "2", "3"],
    ["Informed consent", "X", "", ""],
    ["Urinalysis", "", "X", "X"],
    ["ECG", "", "", "X"],
]


def texts(data):
    return [block.text for block in read_document(data, "file").blocks]


def saved(document):
    document.save(written := io.BytesIO())
    return written.getvalue()


@pytest.mark.parametrize("sideways", [False, True])
@pytest.mark.parametrize("rules", ["grid", "rows", "columns", "three"])
def test_a_mark_in_a_pdf_names_its_visit(rules, sideways):
    assert texts(pdf(table(SCHEDULE, rules), sideways=sideways))[1:] == [
        "Informed consent | Visit 1：X",
        "Urinalysis | Visit 2：X | Visit 3：X",
        "ECG | Visit 3：X",
    ]


@pytest.mark.parametrize("repeated", [[], SCHEDULE[:1]])
def test_a_table_keeps_its_headings_over_a_page(repeated):
    later = [*repeated, ["Body weight", "", "X", ""], ["Chest x-ray", "X", "", ""]]
    blocks = read_document(pdf(table(SCHEDULE), table(later)), "file").blocks
    assert [(block.text, block.page) for block in blocks[4:]] == [
        ("Body weight | Visit 2：X", 2),
        ("Chest x-ray | Visit 1：X", 2),
    ]


def test_a_pdf_keeps_headings_and_loses_running_heads():
    words = ["Aims", "Design", "Safety", "Ethics"]
    pages = [
        [(50, 780, f"Confidential, page {n}"), (50, 700, f"{n}.1 {word}"), (50, 680, f"This part is about {word}.")]
        for n, word in enumerate(words, 1)
    ]
    body = Body(read_document(pdf(*pages), "file").blocks)
    at = body.text.index("about Safety")
    assert (body.section(at).title, body.page(at)) == ("3.1 Safety", 3)
    assert "Confidential" not in body.text


def test_an_exponent_is_not_read_as_a_digit():
    page = [(50, 700, "Platelets at least 100 x 10"), (166, 704, "9", 6), (169.5, 700, "/L")]
    assert texts(pdf(page)) == ["Platelets at least 100 x 10⁹/L"]


def test_word_is_read_as_it_looks():
    document = docx.Document()
    document.add_paragraph("第一条标准", "List Number")
    paragraph = document.add_paragraph("血小板≥", "List Number")
    paragraph._p.append(parse_xml(f"<w:del {nsdecls('w')}><w:r><w:delText>75</w:delText></w:r></w:del>"))
    paragraph._p.append(parse_xml(f"<w:ins {nsdecls('w')}><w:r><w:t>100×10</w:t></w:r></w:ins>"))
    paragraph.add_run("9").font.superscript = True
    grid = document.add_table(3, 4)
    grid.cell(0, 2).merge(grid.cell(0, 3))
    grid.cell(0, 0).merge(grid.cell(1, 0))
    cells = {(0, 0): "项目", (0, 1): "筛选期", (0, 2): "治疗期", (1, 2): "C1D1", (1, 3): "C1D8", (2, 0): "心电图"}
    for place, words in (cells | {(2, 3): "√"}).items():
        grid.cell(*place).text = words
    read = texts(saved(document))
    assert read[:2] == ["1. 第一条标准", "2. 血小板≥100×10⁹"]
    assert read[-1] == "心电图 | 治疗期 / C1D8：√"


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"\xd0\xcf\x11\xe0" + bytes(600), "另存为"),
        (pdf([(10, 10, 500, 10)]), "扫描件"),
        (word_file(""), "读不到文字"),
        (b"%PDF-1.4 cut off", "已损坏"),
        (sample_protocol()[:5000], "已损坏"),
        (b"", "只能读"),
        (pdf(*[[]] * 1001), "1000 页"),
    ],
    ids=range(7),
)
def test_what_cannot_be_read_is_refused_in_words(data, words):
    with pytest.raises(UserError, match=f"方案.*{words}"):
        read_document(data, "方案")


@given(st.lists(st.tuples(st.integers(0, 1500), st.integers(0, 255)), max_size=8))
def test_a_damaged_pdf_is_read_or_refused(changes):
    data = bytearray(pdf(table(SCHEDULE)))
    for at, byte in changes:
        data[at % len(data)] = byte
    with contextlib.suppress(UserError):
        assert read_document(bytes(data), "file").blocks


@given(
    st.lists(
        st.tuples(st.text("药物停用。，a1 |", min_size=1, max_size=700), st.integers(0, 2)), min_size=1, max_size=9
    )
)
def test_passages_are_short_and_disjoint(blocks):
    body = Body([Block(text, level=level) for text, level in blocks])
    spans = sorted(passage.span for passage in Index(body).search(weighted_terms("停药"), 5))
    assert bool(spans) == any(word in body.text for word in ("停", "药"))
    assert all(0 < span.end - span.start <= 500 for span in spans)
    assert all(one.end <= other.start for one, other in pairwise(spans))


def test_the_search_command(xinglin, tmp_path):
    (tmp_path / "方案.docx").write_bytes(sample_protocol())
    asked = '{"text": "病人早上忘了吃，漏服了咋办"}\n{"text": "zzz"}\n'
    found, nothing = xinglin(
        "docs", "search", tmp_path / "方案.docx", "--jsonl", "-", "--top", 1, stdin=asked
    ).stdout.splitlines()
    [passage] = json.loads(found)["passages"]
    assert (passage["section"], passage["page"]) == ("3 研究治疗 › 3.1 用法", None)
    assert "次日不得加倍" in passage["text"]
    assert json.loads(nothing) == {"passages": []}


def test_the_schedule_of_a_real_protocol(shared):
    blocks = read_document((shared / "documents/data/lzzt_protocol.pdf").read_bytes(), "file").blocks
    rows = {(block.page, block.text) for block in blocks if block.is_row}
    assert {
        (53, "Apo E genotyping | VISIT 4 / WEEK 2：X"),
        (54, "TTS Acceptability Survey | VISIT 13 / WEEK 26：X | ET：X"),
    } <= rows
