"""How well and how fast documents are searched: python -m benchmarks.documents [QUESTIONS.jsonl]"""

import io
import json
import statistics
import sys
import time
from itertools import cycle, islice
from pathlib import Path

import pypdfium2 as pdfium

from benchmarks.coding import xinglin
from engine.files.documents.reading import read_document
from skills.documents.text.body import Body
from skills.documents.text.index import Index
from skills.documents.text.query import query_terms
from skills.medication.checker import CHECKER

DOCUMENTS = Path(__file__).resolve().parents[2] / "shared/documents"
PAGES = 200


def retrieval(questions: list[dict]) -> None:
    for name in dict.fromkeys(each["doc"] for each in questions):
        asked = [each for each in questions if each["doc"] == name]
        lines = "\n".join(json.dumps({"text": each["question"]}) for each in asked)
        output, _ = xinglin("docs", "search", DOCUMENTS / "data" / name, "--jsonl", "-", "--top", 3, stdin=lines)
        found = sum(
            any("".join(each["quote"].split()) in "".join(passage["text"].split()) for passage in answer["passages"])
            for each, answer in zip(asked, map(json.loads, output.splitlines()), strict=True)
        )
        print(f"{name}: {found} of {len(asked)} in the first three")


def speed(name: str, questions: list[dict]) -> None:
    """On the file's pages, repeated until there are 200."""
    source, long = pdfium.PdfDocument(DOCUMENTS / "data" / name), pdfium.PdfDocument.new()
    long.import_pages(source, list(islice(cycle(range(len(source))), PAGES)))
    long.save(written := io.BytesIO())
    began = time.process_time()
    index = Index(Body(read_document(written.getvalue(), name).blocks))
    seconds, checker, times = time.process_time() - began, CHECKER.get(), []
    for each in questions:  # the drug reader loads its tables on first need
        query_terms(checker, each["question"])
        began = time.process_time()
        index.search(query_terms(checker, each["question"]), 3)
        times.append((time.process_time() - began) * 1000)
    print(
        f"{name} as {PAGES} pages, {len(index.body.text):,} characters: read and indexed in {seconds:.1f} s; "
        f"searched in {statistics.median(times):.1f} ms, at most {max(times):.1f}"
    )


if __name__ == "__main__":
    path = Path(sys.argv[1]) if sys.argv[1:] else DOCUMENTS / "questions.jsonl"
    answerable = [each for each in map(json.loads, path.read_text("utf-8").splitlines()) if each["quote"]]
    retrieval(answerable)
    for name in ("lzzt_protocol.pdf", "ms_guideline_2023.pdf"):
        speed(name, answerable)
