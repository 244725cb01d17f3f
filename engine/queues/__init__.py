"""The job and outbox tables, and working them off."""
