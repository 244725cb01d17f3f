"""Medication checks in chat: the dialogue and its wording."""
