"""Holding a described patient against a protocol's criteria."""
