"""Working up a case, stage by stage."""
