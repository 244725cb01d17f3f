"""The packs that this skill offers."""

from engine.files.packs import PackKind
from skills.medication.rules import ddinter, hospital

DDINTER = PackKind(
    "ddinter",
    "DDInter 药物相互作用",
    ddinter.convert,
    licence="DDInter（ddinter.scbdd.com）以 CC BY-NC-SA 4.0 许可发布：须署名，仅限非商业使用，改编后须以相同方式共享。",
    urls=[
        f"https://ddinter2.scbdd.com/static/media/download/ddinter_downloads_code_{letter}.csv"
        for letter in "ABCDGHJLMNPRSV"
    ],
)
RULES = PackKind("rules", "本院用药规则表", hospital.convert)
KINDS = (DDINTER, RULES)
