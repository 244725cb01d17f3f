"""Logs, as one JSON object a line. They hold ids and reasons, never message text or a secret."""

import logging
import sys
import traceback
from datetime import UTC, datetime
from pathlib import Path

import orjson

from engine.errors import unwrapped

OWN_PACKAGES = ("bot", "engine", "skills")
STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message"}


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        ours = record.name.partition(".")[0] in OWN_PACKAGES
        entry = {
            "at": datetime.fromtimestamp(record.created, UTC),
            "level": record.levelname.lower(),
            "logger": record.name,
            # A library's arguments may be a URL with a token in it.
            "event": record.getMessage() if ours else str(record.msg).partition("\n")[0],
            **{key: value for key, value in vars(record).items() if ours and key not in STANDARD_FIELDS},
        }
        if record.exc_info and record.exc_info[1]:
            error = unwrapped(record.exc_info[1])
            # An exception's text may quote a message, so only its type and place are kept.
            frames = traceback.walk_tb(error.__traceback__)
            entry["error"] = type(error).__name__
            entry["stack"] = [f"{Path(f.f_code.co_filename).name}:{line} {f.f_code.co_name}" for f, line in frames]
        return orjson.dumps(entry, default=str).decode()


def configure_logs() -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    for package in OWN_PACKAGES:
        logging.getLogger(package).setLevel(logging.INFO)
