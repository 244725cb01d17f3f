"""The intake as a FHIR R4 Bundle. Concepts are given as text, and the patient has no name or identifier."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any
from uuid import uuid4

from skills.case.workup.state import Measurement, PatientInfo

Resource = dict[str, Any]

TERMINOLOGY = "http://terminology.hl7.org/CodeSystem"
PRECISION = "http://hl7.org/fhir/StructureDefinition/quantity-precision"
AGE = {"coding": [{"system": "http://loinc.org", "code": "30525-0", "display": "Age"}]}
_NUMBER = re.compile(r"-?[0-9]{1,12}(?:\.[0-9]{1,12})?")


def bundle(info: PatientInfo, now: datetime) -> Resource:
    patient = uuid4().urn
    entries = [{"fullUrl": patient, "resource": {"resourceType": "Patient", "gender": info.gender or "unknown"}}]
    entries += [{"fullUrl": uuid4().urn, "resource": each} for each in _resources(info, {"reference": patient})]
    return {
        "resourceType": "Bundle",
        "type": "collection",
        "timestamp": now.isoformat(timespec="seconds"),
        "entry": entries,
    }


def _resources(info: PatientInfo, patient: Resource) -> Iterator[Resource]:
    """Nobody has confirmed what was read from free text, and each resource that can say so does."""
    observation = {"resourceType": "Observation", "status": "preliminary", "subject": patient}
    if info.age is not None:
        years = {"value": info.age, "unit": "a", "system": "http://unitsofmeasure.org", "code": "a"}
        yield observation | {"code": AGE, "valueQuantity": years}
    if info.chief_complaint:
        yield observation | {"code": {"text": "主诉"}, "valueString": info.chief_complaint}
    for symptom in info.symptoms:
        yield observation | {"code": {"text": "症状"}, "valueString": symptom}
    # The vital-signs category would bind these to a profile that demands LOINC codes and a time.
    for measurement in info.vital_signs:
        yield observation | _measured(measurement, "exam")
    for measurement in info.lab_results:
        yield observation | _measured(measurement, "laboratory")
    for name in dict.fromkeys([*info.conditions, *info.medical_history]):
        yield {
            "resourceType": "Condition",
            "verificationStatus": _concept("condition-ver-status", "unconfirmed"),
            "code": {"text": name},
            "subject": patient,
        }
    for name in info.allergies:
        yield {
            "resourceType": "AllergyIntolerance",
            "clinicalStatus": _concept("allergyintolerance-clinical", "active"),
            "verificationStatus": _concept("allergyintolerance-verification", "unconfirmed"),
            "code": {"text": name},
            "patient": patient,
        }
    for name in info.current_medications:
        yield {
            "resourceType": "MedicationStatement",
            "status": "active",
            "medicationCodeableConcept": {"text": name},
            "subject": patient,
        }
    for text in info.family_history:
        yield {
            "resourceType": "FamilyMemberHistory",
            "status": "partial",
            "patient": patient,
            "relationship": _concept("v3-RoleCode", "FAMMEMB"),
            "note": [{"text": text}],
        }


def _measured(measurement: Measurement, category: str) -> Resource:
    about = {"category": [_concept("observation-category", category)], "code": {"text": measurement.name}}
    if not _NUMBER.fullmatch(measurement.value):
        return about | {"valueString": f"{measurement.value} {measurement.unit}".strip()}
    unit = {"unit": measurement.unit} if measurement.unit else {}
    return about | {"valueQuantity": _decimal(measurement.value) | unit}


def _decimal(written: str) -> Resource:
    """In FHIR trailing zeros are precision. A float drops them, so an extension says how many places there were."""
    places = written.partition(".")[2]
    if not places.endswith("0"):
        return {"value": float(written) if places else int(written)}
    return {"value": float(written), "_value": {"extension": [{"url": PRECISION, "valueInteger": len(places)}]}}


def _concept(system: str, code: str) -> Resource:
    return {"coding": [{"system": f"{TERMINOLOGY}/{system}", "code": code}]}
