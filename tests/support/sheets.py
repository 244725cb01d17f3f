"""Draws printed prescriptions and order sheets, and spoils them as a phone's camera does. Model-written."""

import io
import random
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageFont

FONTS = sorted(Path("/usr/share/fonts/opentype/noto").glob("Noto*CJK-Regular.ttc"))
SIMPLIFIED = 2  # the face in those collections
WIDTH = 1500

# name, strength, pack, doses, route
_DRUGS = """
阿莫西林胶囊 0.25g 24粒 0.5g,0.25g,1g 口服
盐酸二甲双胍片 0.5g 20片 0.5g,1g,0.25g 口服
华法林钠片 2.5mg 60片 2.5mg,3.75mg,1.25mg 口服
阿司匹林肠溶片 100mg 30片 100mg,300mg 口服
阿托伐他汀钙片 20mg 7片 10mg,20mg,40mg 口服
苯磺酸氨氯地平片 5mg 28片 2.5mg,5mg,10mg 口服
琥珀酸美托洛尔缓释片 47.5mg 7片 23.75mg,47.5mg,95mg 口服
地高辛片 0.25mg 30片 0.125mg,0.25mg 口服
呋塞米片 20mg 100片 20mg,40mg 口服
奥美拉唑肠溶胶囊 20mg 14粒 20mg,40mg 口服
左甲状腺素钠片 50μg 100片 25μg,50μg,75μg 口服
硫酸氢氯吡格雷片 75mg 7片 75mg,300mg 口服
布洛芬缓释胶囊 0.3g 20粒 0.3g,0.6g 口服
头孢呋辛酯片 0.25g 12片 0.25g,0.5g 口服
螺内酯片 20mg 100片 20mg,40mg 口服
艾司唑仑片 1mg 20片 1mg,2mg,0.5mg 口服
醋酸泼尼松片 5mg 100片 5mg,15mg,30mg,7.5mg 口服
格列美脲片 2mg 15片 1mg,2mg,4mg 口服
利伐沙班片 10mg 5片 10mg,15mg,20mg 口服
秋水仙碱片 0.5mg 20片 0.5mg,1mg 口服
缬沙坦胶囊 80mg 7粒 80mg,160mg 口服
注射用头孢曲松钠 1g 1支 1g,2g,1.5g 静脉滴注
地塞米松磷酸钠注射液 5mg 1支 5mg,10mg 静脉注射
依诺肝素钠注射液 4000IU 2支 4000IU,6000IU 皮下注射
盐酸氨溴索注射液 15mg 1支 15mg,30mg 静脉注射
注射用泮托拉唑钠 40mg 1支 40mg,80mg 静脉滴注
甲氧氯普胺注射液 10mg 1支 10mg 肌内注射
左氧氟沙星片 0.5g 4片 0.5g,0.75g 口服
单硝酸异山梨酯缓释片 40mg 24片 40mg,20mg 口服
孟鲁司特钠片 10mg 5片 10mg 口服
"""
_FREQUENCIES = [
    (1, "qd", "每日1次"),
    (1, "qn", "每晚一次"),
    (2, "bid", "每日两次"),
    (3, "tid", "一日3次"),
    (4, "qid", "4次/日"),
    (3, "q8h", "每8小时一次"),
    (2, "q12h", "每12小时1次"),
    (0.5, "qod", "隔日一次"),
]


class Order(NamedTuple):
    name: str
    strength: str
    pack: str
    dose: str
    route: str
    per_day: float
    latin: str
    chinese: str

    @property
    def size(self):
        return f"{self.strength}*{self.pack}"


def needs_fonts():
    if not FONTS:
        pytest.skip("fonts-noto-cjk is not installed, so no sheet can be drawn")


def orders(rng, count):
    drugs = [entry.split() for entry in _DRUGS.strip().splitlines()]
    return [
        Order(name, strength, pack, rng.choice(doses.split(",")), route, *rng.choice(_FREQUENCIES))
        for name, strength, pack, doses, route in rng.sample(drugs, count)
    ]


class Sheet:
    def __init__(self, title="", font=None, size=26):
        self.image = Image.new("L", (WIDTH, 2600), 255)
        self.draw = ImageDraw.Draw(self.image)
        self.font = ImageFont.truetype(font or FONTS[0], size, index=SIMPLIFIED)
        self.size, self.y = size, 70
        self.line((560, title), gap=2.2)

    def line(self, *placed, gap=1.7):
        for x, text in placed:
            self.draw.text((x, self.y), text, font=self.font, fill=20)
        self.y += gap * self.size

    def table(self, columns, rows, *, ruled=True, centred=False):
        """`columns` are headings with their widths. Text that is too long for its cell wraps."""
        for row in [list(columns), *rows]:
            cells = [self._wrap(text, width - 16) for text, width in zip(row, columns.values(), strict=True)]
            height, x = (max(map(len, cells)) * 1.2 + 0.9) * self.size, 60
            for lines, width in zip(cells, columns.values(), strict=True):
                top = self.y + (height - len(lines) * 1.2 * self.size) / 2 - 0.15 * self.size
                for at, text in enumerate(lines):
                    indent = (width - self.font.getlength(text)) / 2 if centred else 8
                    self.draw.text((x + indent, top + at * 1.2 * self.size), text, font=self.font, fill=20)
                if ruled:
                    self.draw.rectangle((x, self.y, x + width, self.y + height), outline=70)
                x += width
            self.y += height
        self.y += self.size

    def _wrap(self, text, width):
        lines = [""]
        for character in text:
            if self.font.getlength(lines[-1] + character) > width:
                lines.append("")
            lines[-1] += character
        return lines

    def page(self):
        return self.image.crop((0, 0, WIDTH, max(self.y + 70, 300)))


def encoded(image, kind="PNG", **options):
    image.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def picture(*lines):
    """A clean picture of these lines. A tab leaves a column's gap."""
    sheet = Sheet(size=30)
    for line in lines:
        sheet.line(*((60 + 470 * at, text) for at, text in enumerate(line.split("\t"))))
    return encoded(sheet.page())


def photographed(page, rng: random.Random, blur=1):
    """Tilted by up to 7°, seen at an angle, shaded, blurred, noisy, and 1,080 to 1,700 pixels wide as a JPEG."""
    width, height = page.size
    corners = np.float32([[0, 0], [width, 0], [width, height], [0, height]])
    turn = cv2.getRotationMatrix2D((width / 2, height / 2), rng.uniform(-7, 7), 1)
    moved = cv2.transform(corners[None], turn)[0] + [
        [rng.uniform(-0.03, 0.03) * side for side in page.size] for _ in corners
    ]
    moved = np.float32(moved - moved.min(axis=0) + 30)
    size = tuple(int(side) + 30 for side in moved.max(axis=0))
    pixels = cv2.warpPerspective(np.asarray(page), cv2.getPerspectiveTransform(corners, moved), size, borderValue=110)
    light = np.float32([[rng.uniform(0.55, 1) for _ in range(3)] for _ in range(3)])
    shade = cv2.resize(light, size, interpolation=cv2.INTER_CUBIC)
    edge = rng.randrange(size[0])
    shade[:, edge : edge + 400] *= rng.uniform(0.7, 1)  # the phone's own shadow
    photo = Image.fromarray(np.uint8(np.clip(pixels * shade + 15, 0, 255)))
    scale = rng.uniform(1080, 1700) / size[0]
    photo = photo.resize([round(side * scale) for side in size]).filter(
        ImageFilter.GaussianBlur(blur * rng.uniform(0.5, 1.4))
    )
    noise = np.random.default_rng(rng.randrange(2**32)).normal(0, rng.uniform(2, 7), photo.size[::-1])
    return encoded(Image.fromarray(np.uint8(np.clip(photo + noise, 0, 255))), "JPEG", quality=rng.randint(55, 85))
