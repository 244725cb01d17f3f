import asyncio
import json
from datetime import UTC, datetime

import pytest
from fhirclient.models.bundle import Bundle

from engine.masking.masker import Masker
from skills.case.workup import fhir
from skills.case.workup.state import Measurement, PatientInfo
from tests.case.script import ASKING, DIAGNOSIS, IDENTIFIERS, INPATIENT, INTAKE, QUESTION, SEED, Script, held, plan
from tests.support.deployment import eventually
from tests.support.fakes.model import down

STAGES = ["patient_info", "diagnosis", "treatment_plan", "coding_result", "audit_result"]


def checks(result):
    return {check["check_name"]: check["passed"] for check in result["audit_result"]["compliance_checks"]}


async def test_the_seeds_request_runs_through_all_five_stages(bot):
    Script(bot.model, intake={"chief_complaint": "发热3天", "age": 30, "gender": "female"})
    result = await bot.analyze(SEED)
    assert (result["status"], result["errors"], result["question"]) == ("completed", [], None)
    assert (result["patient_info"]["age"], result["patient_info"]["gender"]) == (45, "male")
    assert [each["disease_name"] for each in result["diagnosis"]["differential_list"]] == ["流行性感冒", "肺结核"]
    assert result["treatment_plan"]["medications"][0]["drug_name"] == "氨溴索"
    coding = result["coding_result"]
    assert (coding["system"], coding["primary_icd10"]["code"]) == ("ICD-10-CM", "J18.9")
    assert (coding["drg_group"]["drg_code"], coding["drg_group"]["forecast"]) == ("195", True)
    assert result["audit_result"]["hipaa_compliant"] is None
    assert all(checks(result).values())


async def test_an_inpatient_case_is_masked_structured_coded_and_audited(bot):
    Script(bot.model, intake=INTAKE | {"family_history": ["父亲高血压"], "medical_history": ["糖尿病", "器官移植"]})
    result = await bot.analyze(INPATIENT)
    assert not any(value in bot.model.seen for value in IDENTIFIERS)
    assert all("患者[姓名1]" in request["messages"][1]["content"] for request in bot.model.requests)
    info = result["patient_info"]
    assert (info["name"], info["allergies"], info["current_medications"]) == ("张建国", ["青霉素"], ["华法林"])
    assert info["medical_history"] == ["高血压", "房颤"]
    assert result["coding_result"]["primary_icd10"]["description"] == "社区获得性肺炎，非重症"
    assert result["coding_result"]["drg_group"]["drg_code"] == "ES35"
    audit = result["audit_result"]
    assert audit["phi_fields_found"] == audit["phi_fields_masked"] == ["medical_record", "names", "telephone"]
    assert len(checks(result)) == 6 and all(checks(result).values())

    resources = [entry.resource for entry in Bundle(result["fhir_bundle"], strict=True).entry]
    assert {resource.resource_type for resource in resources} == {
        *("Patient", "Observation", "Condition", "AllergyIntolerance", "MedicationStatement", "FamilyMemberHistory")
    }
    assert 38.9 in [r.valueQuantity.value for r in resources if r.resource_type == "Observation" and r.valueQuantity]
    assert not any(value in json.dumps(result["fhir_bundle"], ensure_ascii=False) for value in IDENTIFIERS)


def test_a_trailing_zero_keeps_its_precision_in_fhir():
    info = PatientInfo(lab_results=[Measurement(name="血钾", value=value, unit="") for value in ("4.50", "88")])
    bundle = fhir.bundle(info, datetime.now(UTC))
    Bundle(bundle, strict=True)
    potassium, whole = (entry["resource"]["valueQuantity"] for entry in bundle["entry"][1:])
    assert potassium["_value"]["extension"][0]["valueInteger"] == 2 and json.dumps(whole) == '{"value": 88}'


async def test_the_audit_notices_a_leak(bot, monkeypatch):
    Script(bot.model)
    mask = Masker.mask
    monkeypatch.setattr(Masker, "mask", lambda self, text: mask(self, text).replace("[电话1]", "13800138000"))
    result = await bot.analyze(INPATIENT)
    assert not checks(result)["identifiers_withheld"] and not checks(result)["second_scan"]
    assert "telephone" not in result["audit_result"]["phi_fields_masked"]
    assert result["audit_result"]["overall_risk_level"] == "high"


@pytest.mark.parametrize(("drugs", "in_sequence"), [(["氨溴索"], 2), (["阿莫西林"], 3)])
async def test_model_calls_in_sequence(bot, drugs, in_sequence):
    script = Script(bot.model, seconds=0.3, treatment=[plan(*drugs), plan("氨溴索")])
    await bot.analyze(INPATIENT)
    assert script.depth == in_sequence


async def test_a_thread_is_its_owners_and_asks_at_most_twice(bot):
    Script(bot.model, diagnosis=ASKING)
    first = await bot.analyze(INPATIENT, "t")
    assert (first["status"], first["question"], first["treatment_plan"]) == ("needs_more_info", QUESTION, None)
    assert await bot.analyze(INPATIENT, "t") == first
    await bot.analyze("没有", "t", who="doc2", status=422)
    await bot.restart()
    assert (await bot.analyze("没有", "t"))["status"] == "needs_more_info"
    last = await bot.analyze("没有", "t")
    assert last["status"] == "completed" and all(last[stage] for stage in STAGES)
    assert (await bot.analyze("女，30岁，咳嗽三天，无发热", "t"))["patient_info"]["allergies"] == []
    assert (await bot.analyze("继续", "t"))["status"] == "completed"


async def test_there_is_no_shared_thread_and_no_way_in_without_a_token(bot):
    Script(bot.model, diagnosis=ASKING)
    one, other = await bot.analyze(INPATIENT), await bot.analyze("女，30岁，咳嗽三天，无发热")
    assert one["thread_id"] != other["thread_id"] and other["patient_info"]["age"] == 30
    await bot.analyze(INPATIENT, who=None, status=401)
    await bot.analyze("热" * 20_001, status=422)


async def test_posts_at_once_share_one_run_or_are_refused(bot):
    script = Script(bot.model, diagnosis=(diagnosis := held(DIAGNOSIS)))
    twins = asyncio.gather(bot.analyze(INPATIENT, "t"), bot.analyze(INPATIENT, "t"))
    await eventually(lambda: script.calls["diagnosis"])
    await bot.analyze("女，30岁，咳嗽三天，无发热", "t", status=409)
    diagnosis.release.set()
    one, other = await twins
    assert one == other and one["status"] == "completed"
    assert set(script.calls.values()) == {1}


@pytest.mark.parametrize(
    ("stage", "answer", "missing"),
    [
        ("intake", '{"chief_complaint": "改用阿莫西林', []),
        ("diagnosis", "是肺炎，改用阿莫西林", ["diagnosis", "treatment_plan", "coding_result"]),
        ("treatment", '{"medications": "阿莫西林"}', ["treatment_plan"]),
        ("treatment", down, ["treatment_plan"]),
        ("coding", "{}", []),
    ],
)
async def test_a_failed_stage_leaves_the_others(bot, stage, answer, missing):
    Script(bot.model, **{stage: answer})
    result = await bot.analyze(INPATIENT)
    assert (result["status"], len(result["errors"])) == ("incomplete", 1)
    assert [name for name in STAGES if not result[name]] == missing
    assert result["patient_info"]["allergies"] == ["青霉素"]
    assert "阿莫西林" not in json.dumps(result, ensure_ascii=False)
    assert not checks(result)["stages_succeeded"]


async def test_a_bug_in_a_stage_is_an_error_of_that_stage(bot, monkeypatch):
    Script(bot.model)
    monkeypatch.setattr(fhir, "bundle", lambda *_: 1 / 0)
    result = await bot.analyze(INPATIENT)
    assert result["errors"] == ["整理：程序出错"] and result["treatment_plan"]


async def test_without_a_model_code_still_reads_and_checks(clinic):
    bot = await clinic(model=None)
    result = await bot.analyze("男，70岁，胃溃疡活动期，正在吃布洛芬")
    assert result["errors"] == ["整理：未连接大模型", "诊断：未连接大模型"]
    assert result["patient_info"]["drug_check"]["action_type"] == "BLOCK"
    assert result["audit_result"]["phi_fields_masked"] == []
    Bundle(result["fhir_bundle"], strict=True)


async def test_the_daily_cap_holds_and_every_token_is_counted(clinic):
    bot = await clinic(limits={"tokens_per_day": 960})
    Script(bot.model)
    assert (await bot.analyze(INPATIENT))["status"] == "completed"
    assert await bot.db.fetchval("SELECT tokens FROM token_use") == 840
    assert "诊断：今天的模型用量已到上限" in (await bot.analyze(INPATIENT))["errors"]
    assert "用量已到上限" in await bot.chat(f"病例 {INPATIENT}")
    assert len(bot.model.requests) == 6


async def test_the_command(bot, command, config_file, tmp_path):
    Script(bot.model, diagnosis=[ASKING, DIAGNOSIS], treatment=plan("阿莫西林", "氨溴索"))
    (tmp_path / "case.txt").write_bytes(INPATIENT.encode("gbk"))
    config = config_file(model=bot.model.settings)
    done = await command("case", "--file", tmp_path / "case.txt", "--answer", "没有胸痛", "--config", config, stdin="")
    assert QUESTION in done.stderr and "答：没有胸痛" in bot.model.seen
    assert "已拦下：阿莫西林" in done.stdout and "ES35" in done.stdout and "5/5 审计：分析结束" in done.stdout
    alone = await command("case", "胃溃疡活动期，在吃布洛芬", "--json", ok=False)
    assert json.loads(alone.stdout)["patient_info"]["drug_check"]["action_type"] == "BLOCK"
