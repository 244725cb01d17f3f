"""A document's text, and finding things in it. No database and no model."""
