"""Studies outside chat."""
