"""Clinical calculations by code, with their working."""
