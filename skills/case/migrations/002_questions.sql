-- A case that waits for its doctor is listed among the open questions.
INSERT INTO question (staff_id, chat, topic, about, choices, details, asked_at, expires_at)
SELECT staff_id, '', 'case', id, '[]', '{}', updated_at, updated_at + interval '24 hours'
FROM clinical_case WHERE status = 'needs_more_info' AND thread IS NULL;

-- A conversation's state has one object for each skill.
UPDATE conversation SET state = (state - '{case_last,case_passed_over}'::text[]) || jsonb_strip_nulls(
    jsonb_build_object('case', jsonb_build_object('turn', state #> '{case_last,0}', 'number', state #> '{case_last,1}')))
WHERE state ?| '{case_last,case_passed_over}';
