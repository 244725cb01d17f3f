"""The text of Word, PDF and plain-text files."""

import io
import threading
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from engine.errors import UserError
from engine.files.tables import MAX_UNPACKED_BYTES, read_bytes, read_text

SUFFIXES = (".docx", ".pdf", ".txt", ".md")
MAX_PAGES = 2000

_PDFIUM = threading.Lock()  # the library may be used by only one thread at a time


@dataclass(frozen=True)
class Block:
    """A paragraph, a table's row or a PDF's page. Only a PDF has page numbers."""

    text: str
    page: int | None = None


def read_blocks(path: Path) -> list[Block]:
    """A document's text in reading order. A scan, which has none, is refused."""
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise UserError(f"{path.name}: 读不了这种文件，请另存为 {'、'.join(SUFFIXES)} 之一")
    blocks = {".docx": _word, ".pdf": _pdf}.get(suffix, _plain)(path)
    if not (filled := [block for block in blocks if block.text.strip()]):
        raise UserError(f"{path.name}: 文件里没有文字。扫描件请先做文字识别")
    return filled


def _plain(path: Path) -> Iterator[Block]:
    return map(Block, read_text(path).splitlines())


def _word(path: Path) -> Iterator[Block]:
    import docx
    from docx.table import Table

    data = io.BytesIO(read_bytes(path))
    try:
        if sum(member.file_size for member in zipfile.ZipFile(data).infolist()) > MAX_UNPACKED_BYTES:
            raise UserError(f"{path.name}: 解压后超过 {MAX_UNPACKED_BYTES // 2**20} MB")
        document = docx.Document(data)
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError) as error:
        raise UserError(f"{path.name}: 无法作为 Word 文件打开（{error}）") from error
    for item in document.iter_inner_content():
        if isinstance(item, Table):
            yield from (Block("\t".join(cell.text for cell in row.cells)) for row in item.rows)
        else:
            yield Block(item.text)


def _pdf(path: Path) -> Iterator[Block]:
    import pypdfium2

    try:
        with _PDFIUM, pypdfium2.PdfDocument(read_bytes(path)) as pdf:
            if len(pdf) > MAX_PAGES:
                raise UserError(f"{path.name}: 超过 {MAX_PAGES} 页")
            pages = [page.get_textpage().get_text_bounded() for page in pdf]
    except pypdfium2.PdfiumError as error:
        raise UserError(f"{path.name}: 无法作为 PDF 文件打开（{error}）") from error
    return (Block(text.replace("\r\n", "\n"), number) for number, text in enumerate(pages, 1))
