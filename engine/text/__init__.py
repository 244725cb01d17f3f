"""Chinese as people type it. No I/O."""
