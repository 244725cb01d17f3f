"""What a question is sought by."""

from skills.documents.text.terms import weighted_terms
from skills.medication.interface import Checker

MAX_QUERY_CHARS = 200


def query_terms(checker: Checker, query: str) -> dict[str, float]:
    """With the generic and English names of its drugs, since people say 甲强龙 and documents do not."""
    query = query[:MAX_QUERY_CHARS]
    drugs = [checker.knowledge.concepts.get(each.name) for each in checker.read(query).entities if each.kind == "drug"]
    return weighted_terms(query, [name for drug in drugs if drug for name in (drug.name, *drug.english[:1])])
