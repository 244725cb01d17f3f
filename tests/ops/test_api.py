import io
import json

import pytest

from bot import wiring
from bot.accounts.tokens import create_token, revoke_token
from bot.api import app

CHECK = "/medication/check"


@pytest.fixture
async def api(deploy):
    """Calls the API with a valid token, and returns the status and the JSON."""
    bot = await deploy(model=None, limits={"throttle": True})
    token = await create_token(bot.db, "his", "doc", "test")

    async def call(path, body=None, method=None, token=token, data=None):
        method = method or ("GET" if body is None and data is None else "POST")
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        url, data = f"{bot.url}/api/v1{path}", data and io.BytesIO(data)
        async with bot.http.request(method, url, json=body, data=data, headers=headers) as reply:
            return reply.status, await reply.json()

    call.bot = bot
    return call


async def test_a_check_gives_the_verdict_of_the_command(api, xinglin):
    text = "胃溃疡，在吃华法林，能吃芬必得吗"
    status, verdict = await api(CHECK, {"text": text})
    assert (status, verdict["action_type"]) == (200, "BLOCK") and "芬必得" in verdict.pop("message")
    assert verdict == json.loads(xinglin("check", text, "--json").stdout)


async def test_a_drug_s_card_is_that_of_the_command(api, xinglin):
    assert await api("/medication/drug?name=芬必得") == (200, json.loads(xinglin("drug", "芬必得", "--json").stdout))
    assert (await api("/medication/drug?name=没有的药"))[0] == 422


async def test_orders_are_checked_field_by_field(api):
    order = {"drug": "二甲双胍片", "strength": "0.5g", "dose": "2片", "frequency": "bid", "route": "口服"}
    _, found = await api("/medication/orders", {"orders": [order], "patient": "女 75岁 50kg 肌酐120"})
    assert (found["orders"][0]["dose"], found["orders"][0]["per_day"]) == ({"value": 1, "unit": "g"}, 2)
    assert "dose" in {finding["kind"] for finding in found["findings"]} and found["derived"]
    _, unknown = await api("/medication/orders", {"orders": [{"drug": "某某", "dose": "1g", "diluent": "NS 100ml"}]})
    assert (unknown["action_type"], unknown["unrecognised"]) == ("CLARIFY", ["某某"])


async def test_lists_of_drugs_are_checked_and_an_unknown_name_does_not_pass(api):
    _, found = await api("/clinical/ddi/check", {"new_drugs": ["ibuprofen"], "current_drugs": ["华法林钠片"]})
    assert found["has_major_interaction"] and found["interaction_count"] == len(found["interactions"])
    _, unknown = await api("/clinical/ddi/check", {"new_drugs": ["zzqx"], "current_drugs": ["华法林"]})
    assert (unknown["action_type"], unknown["unrecognised"]) == ("CLARIFY", ["zzqx"])


async def test_codes_are_searched_looked_up_and_grouped(api):
    _, found = await api("/clinical/icd10/search", {"query": "essential hypertension", "top": 3})
    assert found["results"][0]["code"] == "I10" and found["count"] == 3
    _, listing = await api("/clinical/icd10/e11")
    assert [problem["kind"] for problem in listing["problems"]] == ["grey"]
    assert (await api("/clinical/icd10/E11.987?system=america"))[0] == 404
    stay = {"sex": "male", "age_years": 70, "diagnoses": ["J18.9"]}
    assert (await api("/clinical/drg/group", stay | {"system": "america"}))[1]["drg_group"]["drg"] == "195"
    status, failure = await api("/clinical/drg/group", stay)
    assert status == 422 and "xinglin data add" in failure["error"]


async def test_every_documented_operation_refuses_a_stranger_before_reading_the_request(api):
    _, document = await api("/openapi.json")
    operations = [(path, method) for path, methods in document["paths"].items() for method in methods]
    assert len(operations) == sum(len(feature.endpoints()) for feature in wiring.features())
    references = {part.split('"')[0] for part in json.dumps(document).split("#/components/schemas/")[1:]}
    assert references <= document["components"]["schemas"].keys()
    await revoke_token(api.bot.db, "his", "test")
    for path, method in [*operations, ("/openapi.json", "get"), ("/nothing", "get")]:
        for token in ({}, {"token": None}, {"token": "xl_wrong"}):
            status, failure = await api(path.removeprefix("/api/v1"), method=method, data=b"{", **token)
            assert status == 401 and "token" in failure["error"]


async def test_a_bad_request_gets_json_that_names_the_cause(api):
    for data, status, cause in [
        (b"{", 422, "JSON"),
        (b"[" * 100_000, 422, "JSON"),
        ('{"text": "布洛芬"}'.encode("gbk"), 422, "JSON"),
        (rb'{"text": "\ud800"}', 422, "JSON"),
        (rb'{"text": "a\u0000"}', 422, "NUL"),
        (b'{"txet": "a"}', 422, "txet"),
        (b'{"text": " "}', 422, "text"),
        (b'{"text": "%s"}' % (b"a" * 8001), 422, "8000"),
        (b" " * 2**21, 413, "too large"),
    ]:
        answer, failure = await api(CHECK, data=data)
        assert answer == status and cause in failure["error"], failure
    assert (await api(CHECK))[0] == 405 and (await api("/nothing"))[0] == 404
    assert (await api(CHECK, data='{"text": "布洛芬"}'.encode("utf-8-sig")))[0] == 200


async def test_one_persons_flood_does_not_stop_another(api, monkeypatch):
    monkeypatch.setattr(app, "REQUESTS_PER_MINUTE", 2)
    await api.bot.restart()
    assert 429 in [(await api(CHECK, {"text": "布洛芬"}))[0] for _ in range(5)]
    assert (await api(CHECK, {"text": "布洛芬"}, token=await create_token(api.bot.db, "lis", "doc2", "test")))[0] == 200
