"""REDCap's API as far as exports go, with its documented errors and its failures under HTTP 200."""

import csv
import re
from collections import defaultdict

import orjson
from aiohttp import web

from tests.support.fakes.http import FakeServer

TOKEN = "0123456789ABCDEF0123456789ABCDEF"
REQUESTS_BEFORE_BAN = 600
METADATA_COLUMNS = (
    "field_name",
    "form_name",
    "section_header",
    "field_type",
    "field_label",
    "select_choices_or_calculations",
    "field_note",
    "text_validation_type_or_show_slider_number",
    "text_validation_min",
    "text_validation_max",
    "identifier",
    "branching_logic",
    "required_field",
    "custom_alignment",
    "question_number",
    "matrix_group_name",
    "matrix_ranking",
    "field_annotation",
)
KEY_COLUMNS = ("redcap_event_name", "redcap_repeat_instrument", "redcap_repeat_instance")
SITE = "redcap_data_access_group"
BROKEN_BODIES = {
    "out_of_memory": '<br /><b>Fatal error</b>: Allowed memory exhausted<br />{"error":"REDCap ran out of memory"}',
    "zero_bytes": "",
    "web_page": "<!DOCTYPE html><html><body><form>Log in</form></body></html>",
    "database_down": "The hostname (db.internal) / username (redcap_user) / password (XXXXXX) could not connect",
}
FAULTS = (*BROKEN_BODIES, "records_missing")


def variable(name, form, kind="text", **more):
    """A row of the dictionary. `more` takes the short column names below."""
    short = {"label": 4, "choices": 5, "validation": 7, "low": 8, "high": 9, "identifier": 10, "logic": 11}
    short |= {"required": 12, "annotation": 17}
    row = dict.fromkeys(METADATA_COLUMNS, "") | {"field_name": name, "form_name": form, "field_type": kind}
    return row | {METADATA_COLUMNS[short[key]]: value for key, value in more.items()}


def read_csv(path):
    csv.field_size_limit(2**28)
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


class FakeRedcap(FakeServer):
    """`form_events` maps each event to its forms, and makes the project longitudinal.

    Set `fault` to one of FAULTS, or to "list_short", "row_missing", "no_id", "de_identified" or "redirect".
    """

    def __init__(self, metadata, rows, form_events=None, events=None, arms=(), missing_codes=""):
        self.metadata, self.rows, self.form_events = metadata, rows, form_events
        self.events = events or [{"event_name": name, "unique_event_name": name} for name in form_events or ()]
        self.arms, self.missing_codes = arms or ["Arm 1"], missing_codes
        self.id_field = metadata[0]["field_name"]
        self.fault = None
        self.user_site = None
        self.requests = []

    @classmethod
    def from_files(cls, dictionary, records, form_events=None, events=None):
        metadata = [dict(zip(METADATA_COLUMNS, row.values(), strict=False)) for row in read_csv(dictionary)]
        rows, forms = read_csv(records), defaultdict(list)
        for pair in read_csv(form_events) if form_events else ():
            forms[pair["unique_event_name"]].append(pair["form"])
        for row in rows if not form_events and "redcap_event_name" in rows[0] else ():
            # A form is an event's if every row of that kind has its status.
            alike = [other for other in rows if all(other.get(c) == row.get(c) for c in KEY_COLUMNS[:2])]
            statuses = (c for c in row if c.endswith("_complete") and all(other[c] for other in alike))
            forms[row["redcap_event_name"]] += [status.removesuffix("_complete") for status in statuses]
        return cls(metadata, rows, forms or None, read_csv(events) if events else None)

    @property
    def api(self):
        return f"{self.url}/api/"

    def routes(self):
        return [web.post("/api/", self._answer)]

    async def _answer(self, request):
        form = dict(list((await request.post()).items())[:1000])  # PHP's max_input_vars
        self.requests.append(form)
        assert not form.keys() & {"data", "action"}, "a read-only client sent a write"
        if len(self.requests) > REQUESTS_BEFORE_BAN:
            return web.Response(status=403, text="Your IP address has been banned")
        if self.fault == "redirect":
            raise web.HTTPTemporaryRedirect("/elsewhere")
        if form.get("token") != TOKEN:
            return self._error("You do not have permissions to use the API", 403)
        if form.get("format") != "json":
            return web.Response(text="<?xml version='1.0'?><records/>")
        content = form.get("content")
        if content == "record":
            return self._records(form)
        if content in ("event", "arm", "formEventMapping") and not self.form_events:
            return self._error(f"You cannot export {content}s for classic projects")
        if content not in ("project", "metadata", "event", "arm", "formEventMapping"):
            return self._error("You do not have permissions to use the API", 403)
        return web.Response(body=orjson.dumps(self._design()[content]), content_type="application/json")

    def _design(self):
        about = {"project_id": 17, "project_title": "Fake project", "missing_data_codes": self.missing_codes}
        pairs = [(event, form) for event, forms in (self.form_events or {}).items() for form in forms]
        return {
            "project": about | {"is_longitudinal": int(bool(self.form_events))},
            "metadata": self.metadata,
            "event": self.events,
            "arm": [{"arm_num": number, "name": name} for number, name in enumerate(self.arms, 1)],
            "formEventMapping": [{"unique_event_name": event, "form": form} for event, form in pairs],
        }

    def _records(self, form):
        subjects, fields = (
            {v for k, v in form.items() if re.fullmatch(rf"{n}\[\d+\]", k)} for n in ("records", "fields")
        )
        if unknown := fields - {row["field_name"] for row in self.metadata}:
            return self._error(f"The following values in the parameter fields are not valid: '{unknown.pop()}'")
        if subjects and self.fault in BROKEN_BODIES:
            return web.Response(text=BROKEN_BODIES[self.fault])
        rows = [row for row in self.rows if not subjects or row[self.id_field] in subjects]
        rows = [row for row in rows if self.user_site in (None, row.get(SITE))]
        if rows and self.fault == ("records_missing" if subjects else "list_short"):
            rows = [row for row in rows if row[self.id_field] != rows[-1][self.id_field]]
        if subjects and self.fault == "row_missing":
            rows = rows[:-1]
        columns = [column for column in self._columns() if not fields or column in {*fields, *KEY_COLUMNS}]
        dropped = {SITE} if self.user_site or form.get("exportDataAccessGroups") != "true" else set()
        if subjects and self.fault == "no_id":
            dropped.add(self.id_field)
        if self.fault == "de_identified":
            dropped |= {row["field_name"] for row in self.metadata if row[METADATA_COLUMNS[7]].startswith("date")}
        columns = [column for column in columns if column not in dropped]
        body = orjson.dumps([{column: row.get(column, "") for column in columns} for row in rows])
        return web.Response(body=body, content_type="application/json")

    def _columns(self):
        """Rows may leave out their blank cells."""
        columns = [self.id_field]
        for row in self.metadata:
            name, choices = row["field_name"], row["select_choices_or_calculations"].split("|")
            if row["field_type"] == "checkbox":
                columns += [f"{name}___{re.sub(r'[-.]', '_', c.split(',')[0].strip().lower())}" for c in choices]
            elif row["field_type"] != "descriptive":
                columns.append(name)
            columns.append(f"{row['form_name']}_complete")
        used = [column for column in (*KEY_COLUMNS, SITE) if any(column in row for row in self.rows[:500])]
        return list(dict.fromkeys([*columns, *used]))

    @staticmethod
    def _error(text, status=400):
        return web.json_response({"error": text}, status=status)
