"""Text that is made to be hard to read."""

import random

_PIECES = (
    "华法林 布洛芬 他汀 头孢 华发林 泽洛沙坦片 胃溃疡 孕12周 小孩 eGFR 22 岁 十 半 "
    "个月 无 没有 停 了 过敏 对 父亲 换成 史 那 唑 血钾 高 严重 静推 3床 吃着 否认 "
    "、 ， ( ) - * mg 外用 注射液 钠 什么 的 Ｋ İ ㎎ 藥 \u200b \n 0 . / < 万 倍 □ ☑ 过敏史： \t 2012年 “"
)
PIECES = [*_PIECES.split(" "), " "]


def hostile_texts(length, count):
    """A few pieces over and over, which is what makes a pattern backtrack. Each text ends in 华法林."""
    chance = random.Random(3)
    units = ["那", "十", "血钾", *("".join(chance.choices(PIECES, k=chance.randint(1, 4))) for _ in range(count - 3))]
    return [("布洛芬" + unit * length)[: length - 4] + "。华法林" for unit in units]
