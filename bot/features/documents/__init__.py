"""Documents outside chat."""
