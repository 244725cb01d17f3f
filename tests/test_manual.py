"""The manual's commands run as they are written, page by page, and its links lead somewhere."""

import asyncio
import importlib
import inspect
import re
import shlex
import shutil
from datetime import date
from pathlib import Path

import pytest

import skills
from bot import wiring
from bot.demo.protocol import sample_protocol
from bot.demo.sample import write_sample_study
from engine.files.tables import write_workbook
from tests.conftest import SHARED
from tests.support.processes import free_port, running

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
COMMAND = re.compile(r"^(?:    )?xinglin (.+)", re.MULTILINE)
PACK_FOLDERS = {
    "inserts": "labels/data/inserts/inserts.jsonl.gz",
    "ddinter": "drugs/data/ddinter",
    "icd": "coding/data/opendrg-originals",
    "drg": "coding/data/chs-drg-2.0",
}
TRACKER = [
    ["筛选号", "入组日期", "V2（4周±3天）实际日期", "状态"],
    ["01001", date(2026, 11, 2), date(2026, 11, 30), "在组"],
    ["01002", date(2026, 12, 7), "", "在组"],
]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.fixture
def desk(tmp_path, monkeypatch):
    """A folder with the files that a reader of the manual would bring."""
    monkeypatch.chdir(tmp_path)
    files = {
        "staff.csv": blocks("docs/settings.md", "csv")[0],
        "messages.jsonl": '{"text": "华法林加胺碘酮"}\n',
        "note.txt": "男，45岁，发热3天，咳嗽",
        "stays.csv": "id,sex,age_years,diagnoses,procedures\n1,1,68,J15.902,\n",
        "F": "",
        "new.toml": "",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "随访登记表.xlsx").write_bytes(write_workbook({"01": TRACKER}))
    (tmp_path / "方案V1.0.docx").write_bytes(sample_protocol())
    export = write_sample_study(tmp_path, date(2027, 1, 4))[0].parent
    (export / "records.csv").rename("data.csv")
    (export / "form_events.csv").rename("mapping.csv")
    (tmp_path / "backups").mkdir()
    return tmp_path


@pytest.mark.parametrize("page", [page for page in PAGES if COMMAND.search(page.read_text())], ids=lambda p: p.name)
def test_the_commands_run(page, desk, xinglin, state_dir):
    text = page.read_text().replace("/srv/backups", "backups")
    if "FOLDER" in text and not SHARED.is_dir():
        pytest.skip("../shared is absent")
    for line in COMMAND.findall(text):
        words = shlex.split(line, comments=True)
        if words[:2] == ["data", "fetch"]:  # the publisher is out of reach, so the same files come from a folder
            xinglin(*words, "--help")
            words = ["data", "add", words[2], "FOLDER"]
        if "FOLDER" in words:
            words[-1] = SHARED / PACK_FOLDERS[words[2]]
        if words[0] == "restore":
            words[1] = next((desk / "backups").iterdir())
            shutil.rmtree(state_dir)
        if words[0] in ("serve", "demo"):
            port = free_port()
            options = ["--port", port] if words[0] == "demo" else []
            with running(*words, *options, port=port, log=desk / "log", XINGLIN_SERVER__PORT=str(port)) as process:
                pass
            assert process.returncode == 0, line
        elif words[0] == "case":  # needs a model; tests/case runs it with one
            (desk / "config.toml").touch()
            assert "模型" in xinglin(*words, ok=False).stdout
        else:
            xinglin(*words, ok=words[:2] != ["person", "erase"] or "--yes" in words)


@pytest.mark.parametrize("page", ["README.md", "docs/privacy.md"])
def test_the_output_shown_is_real(page, xinglin):
    [session] = blocks(page, "console")
    command, _, shown = session.removeprefix("$ xinglin ").partition("\n")
    assert xinglin(*shlex.split(command)).stdout == shown


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"#\s]*)#?([^)"\s]*)', page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []


async def test_the_example_skill_works(deploy, tmp_path, monkeypatch):
    """Its file is saved in a folder of `skills`, and its line is written into the wiring."""
    skill, test = blocks("CONTRIBUTING.md", "python")
    [line] = re.findall(r"Add the line `(.+?)`", (ROOT / "CONTRIBUTING.md").read_text())
    (tmp_path / "bmi").mkdir()
    (tmp_path / "bmi" / "__init__.py").write_text(skill)
    monkeypatch.setattr(skills, "__path__", [*skills.__path__, str(tmp_path)])
    example, last = {}, "        CoreFeature(),\n"
    exec(inspect.getsource(wiring).replace(last, line + last) + test, example)
    monkeypatch.setattr(wiring, "features", example["features"])
    await asyncio.to_thread(importlib.import_module, "skills.bmi")
    await example["test_bmi"](await deploy())
