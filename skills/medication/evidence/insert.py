"""A package insert, and the names that its sections go by."""

from dataclasses import dataclass

BANS = "禁忌"
INGREDIENTS = "成份"
BOXED = "警示语"
CAUTIONS = "注意事项"
INTERACTIONS = "药物相互作用"
POPULATIONS = ("孕妇及哺乳期妇女用药", "儿童用药", "老年用药")
US_MARK = "（美国说明书）"

# Each section's other headings, and its keys in JSON Lines.
SECTIONS = {
    BOXED: ("警告", "黑框警告", "boxed_warning"),
    INGREDIENTS: ("成分", "主要成份", "主要成分", "ingredients"),
    "适应症": ("适应证", "功能主治", "功能与主治", "适应症/功能主治", "indications"),
    "用法用量": ("用法与用量", "用法和用量", "dosage"),
    BANS: ("禁忌症", "禁忌证", "禁忌事项", "contraindications"),
    CAUTIONS: ("注意", "precautions"),
    POPULATIONS[0]: ("孕妇及哺乳期用药", "孕妇和哺乳期妇女用药", "妊娠期及哺乳期妇女用药", "孕妇用药", "pregnancy"),
    POPULATIONS[1]: ("小儿用药", "children"),
    POPULATIONS[2]: ("老人用药", "老年人用药", "老年患者用药", "elderly"),
    INTERACTIONS: ("相互作用", "interactions"),
    "不良反应": ("副作用", "adverse"),
}


@dataclass(frozen=True, eq=False)
class Insert:
    """`name` is the product's generic name with its dosage form."""

    name: str
    sections: dict[str, str]
    brand: str = ""
    us: bool = False
    route: str = ""

    @property
    def title(self) -> str:
        return self.name + US_MARK * self.us


def section_named(heading: str) -> str | None:
    return next((name for name, others in SECTIONS.items() if heading in (name, *others)), None)


def cited(title: str) -> str:
    return title if title.endswith(US_MARK) else f"{title}说明书"
