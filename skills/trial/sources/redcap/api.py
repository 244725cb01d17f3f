"""A read-only REDCap client. HTTP 200 proves nothing here, so every answer is checked for shape and completeness."""

import asyncio
from collections.abc import Collection, Sequence
from typing import Any

import aiohttp
import orjson

from engine.errors import UserError
from engine.http import http_client
from skills.trial.sources.redcap.project import (
    EVENT,
    INSTANCE,
    INSTRUMENT,
    Project,
    Row,
    parse_choices,
    parse_dictionary,
    parse_form_events,
)
from skills.trial.study.config import RedcapApi

MAX_ANSWER_BYTES = 256 * 2**20
# REDCap bans an address that passes 600 requests a minute, until an administrator lifts the ban.
FREE_REQUESTS = 60
PAUSE_SECONDS = 0.25


class _Passing(UserError):
    """A failure that load can cause, and that is worth one more try."""


class _Client:
    def __init__(self, session: aiohttp.ClientSession, source: RedcapApi) -> None:
        self._session, self._token = session, source.token()
        self._url = source.url + "/" * source.url.endswith("/api")
        self._requests = 0

    async def export(self, content: str, needed: Sequence[str], **parameters: str) -> tuple[set[str], list[Row]]:
        """The answer's columns, and its rows without their blank cells."""
        form = {"token": self._token, "content": content, "format": "json", "returnFormat": "json", **parameters}
        try:
            return await self._attempt(form, needed)
        except _Passing:
            await asyncio.sleep(PAUSE_SECONDS)
            return await self._attempt(form, needed)

    async def records(self, key: Sequence[str], subjects: Sequence[str]) -> tuple[set[str], list[Row]]:
        listed = {f"records[{number}]": subject for number, subject in enumerate(subjects)}
        return await self.export("record", key, type="flat", rawOrLabel="raw", exportDataAccessGroups="true", **listed)

    async def _attempt(self, form: dict[str, str], needed: Sequence[str]) -> tuple[set[str], list[Row]]:
        self._requests += 1
        if self._requests > FREE_REQUESTS:
            await asyncio.sleep(PAUSE_SECONDS)
        body = bytearray()
        try:
            # Following a redirect would hand the token to another address.
            async with self._session.post(self._url, data=form, allow_redirects=False) as response:
                async for chunk in response.content.iter_any():
                    body += chunk
                    if len(body) > MAX_ANSWER_BYTES:
                        raise UserError("REDCap 的回答过大，请调小 source.batch_size")
        except TimeoutError as error:
            raise UserError("REDCap 没有按时回答") from error
        except aiohttp.ClientError as error:
            raise _Passing(f"无法连接 REDCap（{type(error).__name__}）") from error
        return await asyncio.to_thread(self._parse, response.status, body, needed)

    def _parse(self, status: int, body: bytearray, needed: Sequence[str]) -> tuple[set[str], list[Row]]:
        text = body.decode("utf-8-sig", errors="replace")
        try:
            answer: Any = orjson.loads(text)
        except orjson.JSONDecodeError:
            answer = None
        if isinstance(answer, dict) and "error" in answer:
            reason = " ".join(str(answer["error"]).replace(self._token, "***").split())[:200]
            raise UserError(f"REDCap 拒绝了请求（HTTP {status}）：{reason}")
        if status != 200:
            raise (_Passing if status >= 500 else UserError)(f"REDCap 回答 HTTP {status}，请检查服务器和 source.url")
        rows = [answer] if isinstance(answer, dict) else answer
        if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
            raise _Passing(_diagnose(text))
        if absent := [name for name in needed if any(name not in row for row in rows)]:
            raise UserError(f"REDCap 的回答缺少 {absent[0]} 列")
        if any(len(row) != len(rows[0]) for row in rows):
            raise _Passing("REDCap 的回答不完整：各行的列数不同")
        filled = [{name: str(cell).strip() for name, cell in row.items() if cell not in ("", None)} for row in rows]
        return set(rows[0] if rows else ()), filled


async def fetch_project(source: RedcapApi, known: Collection[str] = ()) -> Project:
    """`known` are the records of the last good read: any that the list now lacks are asked for by name."""
    async with http_client(timeout=aiohttp.ClientTimeout(total=source.timeout_seconds)) as session:
        client = _Client(session, source)
        project, longitudinal = await _design(client, source)
        id_field = project.id_field
        key = [id_field, EVENT] if longitudinal else [id_field]

        def identity(row: Row) -> tuple[str, ...]:
            return tuple(row.get(name, "") for name in (id_field, EVENT, INSTRUMENT, INSTANCE))

        _, index = await client.export("record", key, type="flat", **{"fields[0]": id_field})
        awaited = await asyncio.to_thread(lambda: set(map(identity, index)))
        listed = dict.fromkeys(row.get(id_field, "") for row in index)
        if "" in listed:
            raise UserError("REDCap 返回的记录列表缺少编号")
        subjects = list(listed | dict.fromkeys(known))
        for start in range(0, len(subjects), source.batch_size):
            batch = subjects[start : start + source.batch_size]
            columns, rows = await client.records(key, batch)
            # Older servers leave out the repeat columns where a batch has no instance.
            if columns and project.columns and (columns ^ project.columns) - {INSTRUMENT, INSTANCE}:
                raise UserError("REDCap 各批回答的列不一致，项目可能正在修改")
            if not {row.get(id_field) for row in rows} <= listed.keys() & batch:
                raise UserError("REDCap 返回的记录列表不完整")
            project.columns |= columns
            for row in rows:
                project.records.setdefault(row[id_field], []).append(row)
            awaited.difference_update(map(identity, rows))
            # An event whose forms all repeat is listed with a base row, which a full export leaves out.
            awaited.difference_update((*identity(row)[:2], "", "") for row in rows)
        if awaited:
            raise UserError(f"REDCap 的回答不完整：{len({subject for subject, *_ in awaited})} 条记录有数据没有返回")
        if not listed:
            project.columns = {*key, *(column for v in project.variables.values() for column in v.columns)}
        return project


async def _design(client: _Client, source: RedcapApi) -> tuple[Project, bool]:
    """A project without its records, through only the calls that a least-privilege token may make."""
    _, answer = await client.export("project", ["project_id", "is_longitudinal"])
    about = answer[0] if answer else {}
    if source.project_id and about.get("project_id") != source.project_id:
        raise UserError(f"这个 token 属于 REDCap 项目 {about.get('project_id')}，而不是 {source.project_id}")
    _, metadata = await client.export("metadata", ["field_name", "form_name", "field_type"])
    codes = {*source.missing_codes, *parse_choices(about.get("missing_data_codes", ""))}
    variables = await asyncio.to_thread(parse_dictionary, metadata)
    project = Project(
        variables, set(), {}, missing_codes=codes, id=about.get("project_id", ""), title=about.get("project_title", "")
    )
    longitudinal = about.get("is_longitudinal") in ("1", "True")
    if longitudinal:
        project.events = (await client.export("event", ["unique_event_name"]))[1]
        project.arms = [arm.get("name", "") for arm in (await client.export("arm", ["name"]))[1]]
        project.form_events = parse_form_events(
            (await client.export("formEventMapping", ["unique_event_name", "form"]))[1]
        )
    return project, longitudinal


def _diagnose(text: str) -> str:
    """Never quotes the answer, which may hold records or the database's account."""
    if not text.strip():
        return "REDCap 返回了空内容，服务器可能过载"
    if text.lstrip().startswith("The hostname"):
        return "REDCap 连不上它的数据库"
    if "memory" in text[:5000].lower():
        return "REDCap 内存不足，请调小 source.batch_size"
    if text.lstrip().startswith("<"):
        return "REDCap 返回的是网页而不是数据，请检查 source.url，或服务器是否在维护"
    return "REDCap 的回答不是完整的 JSON"
