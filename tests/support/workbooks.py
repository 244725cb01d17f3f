"""Opening a workbook that the product sent."""

from concurrent.futures import ThreadPoolExecutor

from engine.files.tables import parse_sheets


def sheets_in(content, name):
    """Through a thread, as the product does, since parsing waits for a child process."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(parse_sheets, content, name).result()
