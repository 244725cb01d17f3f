-- A conversation's state has one object for each skill.
UPDATE conversation SET state = (state - '{trial.subject,trial.drugs}'::text[]) || jsonb_strip_nulls(
    jsonb_build_object('trial', jsonb_build_object('subject', state -> 'trial.subject', 'drug_check', state -> 'trial.drugs')))
WHERE state ?| '{trial.subject,trial.drugs}';
