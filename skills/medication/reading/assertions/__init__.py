"""The third stage of reading: what each clause says of its names. In doubt a name stays present."""
