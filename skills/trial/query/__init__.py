"""Typed questions about the data: the model fills in a query, and code computes it."""
