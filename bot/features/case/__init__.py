"""Cases and coding outside chat."""
