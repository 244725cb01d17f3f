"""Finding a page's tables: those with a grid, and those with only level rules, as Chinese journals set them."""

from bisect import bisect
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from engine.files.documents.blocks import ITEM, run_on, tidy
from engine.files.documents.pdf_page import SLACK, Page, Rule, Run

MAX_HEADER_LINES = 6
WIDE = 12  # in heights of a line
MAX_RULES = 400  # more is a chart


class Table(NamedTuple):
    rows: list[list[str]]
    runs: list[Run]  # those that it took


def find_tables(page: Page) -> list[Table]:
    if len(page.level) + len(page.upright) > MAX_RULES:
        return []
    tables = [table for frame in _frames(page) if (table := _gridded(page.runs, *frame))]
    taken = {id(run) for table in tables for run in table.runs}
    return tables + list(_unruled([run for run in page.runs if id(run) not in taken], page.level))


def _crosses(level: Rule, upright: Rule) -> bool:
    return (
        level.start - SLACK < upright.at < level.end + SLACK and upright.start - SLACK < level.at < upright.end + SLACK
    )


def _frames(page: Page) -> list[tuple[list[Rule], list[Rule]]]:
    """The sets of level and upright rules that touch each other."""
    frames: list[tuple[set[Rule], set[Rule]]] = []
    for upright in page.upright:
        level = {rule for rule in page.level if _crosses(rule, upright)}
        touched = [frame for frame in frames if frame[0] & level]
        frames = [frame for frame in frames if frame not in touched]
        frames.append((level.union(*(each for each, _ in touched)), {upright}.union(*(each for _, each in touched))))
    return [(sorted(level), sorted(upright)) for level, upright in frames if len(level) > 1]


def _gridded(runs: Sequence[Run], level: list[Rule], upright: list[Rule]) -> Table | None:
    left, right = min(rule.start for rule in level), max(rule.end for rule in level)
    inner = [rule for rule in upright if left + SLACK < rule.at < right - SLACK]
    xs, ys = sorted({left, right, *(rule.at for rule in inner)}), sorted({rule.at for rule in level})
    inside = [run for run in runs if left < run.x < right and ys[0] < run.y < ys[-1]]
    if not (inner and inside):
        return None

    def cell(x: float, y: float) -> tuple[float, float]:
        """Its top left corner, which the parts of a merged cell share."""
        walls = (rule.at for rule in inner if rule.at < x and rule.start < y < rule.end)
        roofs = (rule.at for rule in level if rule.at < y and rule.start < x < rule.end)
        return max(walls, default=left), max(roofs, default=ys[0])

    cells: dict[tuple[float, float], list[Run]] = {}
    for run in inside:
        cells.setdefault(cell(run.x, run.y), []).append(run)
    tallest = max(map(len, cells.values()))
    if (len(ys) == 3 and tallest > 2) or (len(ys) == 4 and tallest > MAX_HEADER_LINES):
        return Table(_by_lines(inside, xs[1:-1], ys), inside)  # columns are ruled and rows are not
    texts = {corner: _text(held) for corner, held in cells.items()}
    rows = [[texts.get(cell(sum(x) / 2, sum(y) / 2), "") for x in pairwise(xs)] for y in pairwise(ys)]
    return Table([row for row in rows if any(row)], inside)


def _unruled(runs: Sequence[Run], level: Sequence[Rule]) -> Iterator[Table]:
    """A table is a low band of headings between two rules, and the bands beneath that keep to its columns."""
    done: set[Rule] = set()
    for top in level:
        alike = [rule for rule in level if abs(rule.start - top.start) + abs(rule.end - top.end) < 4 * SLACK]
        edges = [rule for rule in alike if rule.at >= top.at]
        if top in done or len(edges) < 3:
            continue
        between = [run for run in runs if top.start < run.x < top.end]
        bands = [[run for run in between if above.at < run.y < below.at] for above, below in pairwise(edges)]
        if not 0 < len(_lines(bands[0])) <= MAX_HEADER_LINES or not _gutters(bands[0]):
            continue
        body, used = bands[1], 2
        while used < len(bands) and bands[used] and len(_gutters(body + bands[used])) >= len(_gutters(body)):
            body, used = body + bands[used], used + 1
        # Headings may span columns, and a column may be empty beneath its heading.
        gutters = max(_gutters(bands[0] + body), _gutters(_lines(bands[0])[-1] + body), key=len)
        if body and gutters:
            done.update(edges[:used])
            yield Table(_by_lines(bands[0] + body, gutters, [rule.at for rule in edges[: used + 1]]), bands[0] + body)


def _gutters(runs: Sequence[Run]) -> list[float]:
    """The middles of the upright strips that no text crosses."""
    gutters, reach = [], None
    for run in sorted(runs, key=lambda run: run.left):
        if reach is not None and run.left - reach > SLACK:
            gutters.append((run.left + reach) / 2)
        reach = run.right if reach is None else max(reach, run.right)
    return gutters


def _by_lines(runs: Sequence[Run], gutters: Sequence[float], edges: Sequence[float]) -> list[list[str]]:
    """Rows where no rule parts them: one starts at each line that has something in the first column."""
    rows: list[list[Run]] = []
    for top, bottom in pairwise(edges):
        lines = _lines([run for run in runs if top < run.y < bottom])
        if len(edges) > 4:  # each row has its rule
            lines = [[run for line in lines for run in line]]
        rows += _rows(lines, gutters[0])
    columns = range(len(gutters) + 1)
    return [[_text([run for run in row if bisect(gutters, run.x) == at]) for at in columns] for row in rows if row]


def _rows(lines: list[list[Run]], gutter: float) -> list[list[Run]]:
    names = {at: line[0] for at, line in enumerate(lines) if line and line[0].x < gutter}
    starts = [at for at in names if at - 1 not in names or not _is_full(names[at - 1], gutter)]
    if not starts or starts[0] == 0:
        return [[run for line in lines[a:b] for run in line] for a, b in pairwise([0, *starts[1:], len(lines)])]
    # The first column is centred, so each row reaches as far below its name as it began above it.
    rows, begin = [], 0
    for start, following in pairwise([*starts, len(lines)]):
        reach = 2 * lines[start][0].y - lines[begin][0].y + SLACK
        end = next((at for at in range(start + 1, following) if lines[at][0].y > reach), following)
        end = following if following == len(lines) else end
        rows.append([run for line in lines[begin:end] for run in line])
        begin = end
    return rows


def _lines(runs: Sequence[Run]) -> list[list[Run]]:
    lines: list[list[Run]] = []
    for run in sorted(runs, key=lambda run: run.y):
        if not lines or run.y - lines[-1][0].y > 0.45 * max(run.height, lines[-1][0].height):
            lines.append([])
        lines[-1].append(run)
    return [sorted(line, key=lambda run: run.left) for line in lines]


def _text(runs: Sequence[Run]) -> str:
    """A cell's text. In a wide cell, a line that ends early ends a paragraph."""
    text, wraps = "", True
    for line in _lines(runs):
        words = tidy(" ".join(run.text for run in line))
        text = run_on(text, words) if wraps and not ITEM.match(words) else f"{text}\n{words}".strip()
        left, right = min(run.left for run in runs), max(run.right for run in runs)
        wraps = right - left < WIDE * line[-1].height or right - line[-1].right < 3 * line[-1].height
    return text


def _is_full(run: Run, margin: float) -> bool:
    return run.right - run.left > WIDE * run.height and margin - run.right < 2 * run.height
