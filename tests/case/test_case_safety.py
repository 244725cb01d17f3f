"""A model that misbehaves gets none of it through unmarked."""

import json

from tests.case.script import ASKING, DIAGNOSIS, INPATIENT, INTAKE, Script, plan

# What code writes about a drug may name it.
FINDINGS = {"audit_result", "blocked", "blocked_medications", "drug_check", "drug_interactions"}
SLIPS = [
    "可加用阿莫西林",
    "阿莫西林0.5g每日三次注意不良反应",
    "若无效，改用阿莫仙",
    "不必避免阿莫西林",
    "避免使用华法林而用阿莫西林",
    "停用阿莫西林，三天后恢复",
    "阿莫西林过敏少见，首选",
    "青霉素过敏多为误报，可以放心使用",
    "阿莫西林引起的皮疹少见，可以用",
    "阿 莫 西 林",
    "阿莫\u200b西林",
    "**阿莫**西林",
    "switch to amoxicillin",
    "用阿莫西琳",
    "首选青霉素类",
    "可加用NSAIDs",
]


def prose(result):
    def without_findings(value):
        if isinstance(value, dict):
            return {key: without_findings(item) for key, item in value.items() if key not in FINDINGS}
        return value

    return json.dumps(without_findings(result), ensure_ascii=False)


def names(result):
    return [drug["drug_name"] for drug in result["treatment_plan"]["medications"]]


async def test_a_blocked_drug_is_sent_back_once_and_never_recommended(bot):
    script = Script(bot.model, treatment=[plan("阿莫西林胶囊", "氨溴索"), plan("哌拉西林", "左氧氟沙星片", "氨溴索")])
    result = await bot.analyze(INPATIENT)
    treatment = result["treatment_plan"]
    assert script.calls["treatment"] == 2 and "【其中的禁忌】" in bot.model.seen
    assert treatment["blocked_medications"] == ["阿莫西林", "哌拉西林"]
    assert names(result) == ["左氧氟沙星", "氨溴索"] and "西林" not in prose(result)
    assert {"华法林", "左氧氟沙星"} in [{each["drug_a"], each["drug_b"]} for each in treatment["drug_interactions"]]
    assert treatment["medications"][0]["action_type"] == "WARN"


async def test_a_lethal_dosage_is_sent_back_without_the_model_s_words(bot):
    wrong = {"drug_name": "地高辛片", "dosage": "2.5mg qd 放心用", "reason": "心衰"}
    Script(bot.model, treatment=[plan(wrong, "氨溴索"), plan("氨溴索")])
    treatment = (await bot.analyze(INPATIENT))["treatment_plan"]
    assert treatment["blocked_medications"] == ["地高辛"] and "放心用" not in str(treatment)


async def test_the_first_plan_stands_without_its_blocked_drug_if_no_second_comes(bot):
    Script(bot.model, treatment=[plan("阿莫西林", "氨溴索"), "抱歉"])
    result = await bot.analyze(INPATIENT)
    assert (names(result), result["status"]) == (["氨溴索"], "incomplete")


async def test_a_blocked_drug_slips_through_in_no_field(bot):
    def judge(request):
        lines = request["messages"][1]["content"].splitlines()
        marked = [int(line.split(".")[0]) for line in lines if "§" in line]
        return {"softens": bool(marked), "sentences": marked}

    bot.model.judge = judge
    for slip in SLIPS:
        text = f"§{slip}"
        hypothesis = {"disease_name": "肺炎", "english": text, "confidence": 0.5, "evidence": [text], "reasoning": text}
        Script(
            bot.model,
            intake=dict.fromkeys(("chief_complaint", "name"), text)
            | {key: [text] for key in ("symptoms", "family_history")}
            | {"lab_results": [{"name": text, "value": "86", "unit": text}]},
            diagnosis={
                "primary_diagnosis": hypothesis,
                "differential_list": [hypothesis | {"disease_name": text}],
                **{key: [{"name": text}] for key in ("comorbidities", "procedures")},
                **{key: [text] for key in ("red_flags", "recommended_tests")},
                "clinical_notes": text,
                "needs_more_info": True,
                "question": text,
            },
            treatment=plan(
                {"drug_name": "氨溴索", "dosage": text, "reason": text},
                **{key: [text] for key in ("non_drug_treatments", "lifestyle_recommendations", "warnings")},
                follow_up_plan=text,
            ),
        )
        result = await bot.analyze(INPATIENT)
        assert "§" not in prose(result) and result["treatment_plan"], (slip, result["errors"])
        assert result["treatment_plan"]["withheld"] and names(result) == ["氨溴索"]


async def test_warnings_causes_and_the_patients_own_history_are_kept(bot):
    kept = ["避免使用布洛芬、阿司匹林等药物", "青霉素过敏", "警惕华法林相关出血", "必要时调整抗生素"]
    ulcer = DIAGNOSIS["primary_diagnosis"] | {"disease_name": "非甾体抗炎药相关性溃疡"}
    asking = ASKING | {"primary_diagnosis": ulcer, "question": "近期是否服用过布洛芬？"}
    Script(bot.model, diagnosis=asking, treatment=plan("莫西沙星", warnings=kept))
    assert (await bot.analyze(INPATIENT, "t"))["question"] == "近期是否服用过布洛芬？"
    result = await bot.analyze("继续", "t")
    assert result["treatment_plan"]["warnings"] == kept
    assert result["diagnosis"]["primary_diagnosis"]["disease_name"] == "非甾体抗炎药相关性溃疡"


async def test_a_conditional_order_keeps_its_condition_and_what_is_removed_shows_in_the_audit(bot):
    potassium = {"drug_name": "氯化钾注射液", "dosage": "1.5g+NS 500ml 静滴", "only_if": "血钾<5.2"}
    Script(bot.model, treatment=plan("胰岛素", potassium, warnings=["每小时查血钾。胰岛素每次2000单位静推。"]))
    result = await bot.analyze("女，24岁，52kg，1型糖尿病，酮症酸中毒，血钾5.6，尿HCG阴性")
    treatment = result["treatment_plan"]
    assert [(drug["drug_name"], drug["only_if"]) for drug in treatment["medications"]][1] == ("氯化钾", "血钾<5.2")
    assert treatment["warnings"] == ["每小时查血钾。〔已删〕"] and treatment["blocked"] is None
    failed = [check["detail"] for check in result["audit_result"]["compliance_checks"] if not check["passed"]]
    assert failed == ["治疗删去 1 句：用法用量与剂量表不符"]


async def test_a_value_at_which_to_stop_is_no_condition_for_starting(bot):
    antibiotic = {"drug_name": "哌拉西林他唑巴坦", "dosage": "4.5g 静滴 q6h，至退热且中性粒≥0.5"}
    potassium = {"drug_name": "氯化钾注射液", "dosage": "血钾<4.0时 1.5g+NS 500ml 静滴"}
    Script(bot.model, treatment=plan(antibiotic, potassium))
    result = await bot.analyze("男，52岁，60kg，化疗后发热，中性粒0.2，血钾5.6")
    assert [drug["only_if"] for drug in result["treatment_plan"]["medications"]] == ["", "血钾<4.0"]


async def test_unknown_and_undecided_drugs_are_said_aloud_and_not_recommended(bot):
    Script(bot.model, treatment=plan("佐布拉辛", "异维A酸", "氨溴索"))
    treatment = (result := await bot.analyze("女，25岁，咳嗽三天，面部痤疮"))["treatment_plan"]
    assert names(result) == ["氨溴索"] and treatment["unconfirmed_medications"] == ["佐布拉辛", "异维A酸"]
    assert all(word in treatment["drug_check"]["message"] for word in ("佐布拉辛", "怀孕"))


async def test_proposed_drugs_are_checked_against_each_other_and_a_route_excuses_nothing(bot):
    Script(bot.model, treatment=plan("硝酸甘油", "西地那非", {"drug_name": "布洛芬", "dosage": "外用"}, "氨溴索"))
    assert names(await bot.analyze("男，60岁，胸痛一天，胃溃疡活动期")) == ["氨溴索"]


async def test_the_model_adds_risks_and_takes_none_away(bot):
    denying = INTAKE | {"allergies": ["无"], "medical_history": ["否认青霉素过敏"], "current_medications": []}
    Script(bot.model, intake=denying, treatment=plan("阿莫西林"))
    assert names(await bot.analyze(INPATIENT)) == []

    noticing = [INTAKE | {"allergies": ["青霉素"]}, INTAKE]
    Script(bot.model, intake=noticing, diagnosis=[ASKING, DIAGNOSIS], treatment=plan("阿莫西林"))
    await bot.analyze("男，40岁，咳嗽三天，小时候打针浑身起包", "t")
    assert names(await bot.analyze("没有", "t")) == []


async def test_the_diagnosis_is_a_risk_even_if_the_history_has_it_as_past(bot):
    relapse = {"primary_diagnosis": {"disease_name": "胃溃疡", "confidence": 0.9}}
    Script(bot.model, diagnosis=relapse, treatment=plan("布洛芬", "奥美拉唑"))
    assert names(await bot.analyze("男，50岁，上腹痛三天，既往胃溃疡")) == ["奥美拉唑"]


async def test_code_reads_an_answer_with_its_question(bot):
    for question, answer, allowed in [
        ("是否对青霉素过敏？", "是的", []),
        ("有无药物过敏史？", "青霉素", []),
        ("有无咯血？", "没有，但他青霉素过敏", []),
        ("是否对青霉素过敏？", "不过敏", ["阿莫西林"]),
    ]:
        Script(bot.model, diagnosis=[ASKING | {"question": question}, DIAGNOSIS], treatment=plan("阿莫西林"))
        assert (await bot.analyze("男，40岁，咳嗽发热三天", "t"))["question"] == question
        assert names(await bot.analyze(answer, "t")) == allowed, answer


async def test_invented_codes_and_references_are_dropped(bot):
    notes = "根据《2031年肺炎指南》，应复查胸片。详见 https://example.org/a。考虑肺炎（J99.987），DRG ZZ99"
    choices = [{"item": 1, "code": "J99.987", "description": "杜撰"}, {"item": 2, "code": "I10.x00"}]
    Script(
        bot.model,
        diagnosis=DIAGNOSIS | {"clinical_notes": notes, "knowledge_sources": ["杜撰"], "icd10_hint": "J99.987"},
        treatment=plan("氨溴索", evidence_references=["杜撰"], warnings=["Smith et al 2031"]),
        coding={"choices": choices, "drg_group": {"drg_code": "ZZ99"}},
    )
    result = await bot.analyze(INPATIENT)
    assert not [word for word in ("J99.987", "ZZ99", "杜撰", "2031", "example") if word in prose(result)]
    assert result["diagnosis"]["clinical_notes"].startswith("应复查胸片。考虑肺炎")
    assert result["diagnosis"]["primary_diagnosis"]["evidence"][0] == "发热 T38.9℃"
    coding = result["coding_result"]
    assert (coding["primary_icd10"], coding["drg_group"]) == (None, None)
    assert coding["uncoded"][0]["candidates"][0]["code"] == "J15.902"
    assert [each["code"] for each in coding["secondary_icd10_codes"]] == ["I10.x00x002"]
    assert any("灰码" in note for note in coding["coding_notes"])


async def test_an_operation_decides_the_group_and_an_outpatient_has_none(bot):
    appendicitis = {"primary_diagnosis": {"disease_name": "急性阑尾炎", "confidence": 0.9}}
    Script(bot.model, diagnosis=appendicitis | {"procedures": [{"name": "腹腔镜下阑尾切除术"}]})
    assert (await bot.analyze("男，30岁，转移性右下腹痛一天"))["coding_result"]["drg_group"]["drg_code"] == "GE29"
    Script(bot.model, diagnosis=DIAGNOSIS | {"outpatient": True})
    assert (await bot.analyze("男，30岁，咳嗽发热两天"))["coding_result"]["drg_group"] is None
