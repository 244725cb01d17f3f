-- The texts of the last hours on a channel that drops repeats.
CREATE TABLE recent_text (
    digest bytea PRIMARY KEY,  -- of the address and the text
    parcel text NOT NULL,  -- the latest to carry it
    times integer NOT NULL DEFAULT 1,
    at timestamptz NOT NULL DEFAULT now()
);

-- Which robot the person wrote to. Null on other channels, and where it is not known.
ALTER TABLE contact ADD COLUMN bot_id text;
