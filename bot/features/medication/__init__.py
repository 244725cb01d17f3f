"""Medication checks outside chat."""
