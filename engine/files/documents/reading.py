"""Reading a PDF or Word file, whichever it is. It blocks, so the event loop calls it through a thread."""

from typing import NamedTuple

from engine.errors import UserError
from engine.files.child import in_child
from engine.files.documents.blocks import MAX_CHARS, Block
from engine.files.documents.outline import with_headings

MAX_BYTES = 50 * 2**20
MIN_PAGE_CHARS = 10
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"


class Contents(NamedTuple):
    blocks: list[Block]
    unread_pages: list[int]  # those that are blank or only a picture


def read_document(data: bytes, name: str) -> Contents:
    """The kind of file is told from its bytes. `name` is for errors."""
    blocks, pages = in_child(name, _read_named, data, name)
    read = {block.page for block in blocks if len(block.text) >= MIN_PAGE_CHARS}
    unread = [page for page in range(1, pages + 1) if page not in read]
    if not blocks or len(unread) > pages / 2:
        raise UserError(f"{name}: 读不到文字，像是扫描件或图片。请换用能选中文字的 PDF，或 Word 原稿")
    if sum(len(block.text) for block in blocks) > MAX_CHARS:
        raise UserError(f"{name}: 超过 {MAX_CHARS // 10_000} 万字，请拆成几份")
    return Contents(list(with_headings(blocks)), unread)


def _read_named(data: bytes, name: str) -> tuple[list[Block], int]:
    try:
        return _read(data)
    except UserError as error:
        raise UserError(f"{name}: {error}") from error


def _read(data: bytes) -> tuple[list[Block], int]:
    if len(data) > MAX_BYTES:
        raise UserError(f"超过 {MAX_BYTES // 2**20} MB")
    if data.startswith(_OLD_OFFICE):
        raise UserError("是旧版 .doc 或加了密码的文件，读不了。请在 Word 或 WPS 里另存为不带密码的 .docx 或 PDF")
    if data.startswith(b"PK"):
        from engine.files.documents.word import read_word

        return read_word(data), 0
    if b"%PDF-" in data[:1024]:
        from engine.files.documents.pdf import read_pdf

        return read_pdf(data)
    raise UserError("只能读 PDF 和 Word（.docx）文件")
