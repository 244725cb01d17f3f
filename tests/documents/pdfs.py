"""Writes small PDFs: text at given places, and ruled lines."""


def pdf(*pages, sideways=False):
    """A page is a list of (x, y, text), with a size if not 10, and of (x1, y1, x2, y2) lines. y runs upwards."""
    objects = ["<< /Type /Catalog /Pages 2 0 R >>", "", "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>"]
    kids = []
    for page in pages:
        stream = ("0 1 -1 0 800 0 cm\n" if sideways else "") + "\n".join(map(_drawn, page))
        objects.append(f"<< /Length {len(stream)} >>\nstream\n{stream}\nendstream")
        resources = "/Resources << /Font << /F 3 0 R >> >> /MediaBox [0 0 800 800]"
        objects.append(f"<< /Type /Page /Parent 2 0 R {resources} /Contents {len(objects)} 0 R >>")
        kids.append(f"{len(objects)} 0 R")
    objects[1] = f"<< /Type /Pages /Count {len(kids)} /Kids [{' '.join(kids)}] >>"
    body, offsets = "%PDF-1.4\n", []
    for number, each in enumerate(objects, 1):
        offsets.append(len(body))
        body += f"{number} 0 obj\n{each}\nendobj\n"
    table = "".join(f"{offset:010} 00000 n \n" for offset in offsets)
    trailer = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R >>\nstartxref\n{len(body)}\n%%EOF"
    return f"{body}xref\n0 {len(objects) + 1}\n0000000000 65535 f \n{table}{trailer}".encode()


def table(rows, rules="grid", top=700):
    """`rules` is grid, rows, columns, or three for the top, the headings and the bottom."""
    right, bottom = 50 + 110 * len(rows[0]), top - 20 * len(rows)
    cells = [
        (55 + 110 * c, top - 14 - 20 * r, text) for r, row in enumerate(rows) for c, text in enumerate(row) if text
    ]
    levels = range(bottom, top + 1, 20) if rules in ("grid", "rows") else (top, top - 20, bottom)
    uprights = range(50, right + 1, 110) if rules in ("grid", "columns") else ()
    return [*cells, *((50, y, right, y) for y in levels), *((x, bottom, x, top) for x in uprights)]


def _drawn(item):
    if isinstance(item[2], str):
        x, y, text, size = (*item, 10)[:4]
        return f"BT /F {size} Tf {x} {y} Td ({text}) Tj ET"
    return "{} {} m {} {} l S".format(*item)
