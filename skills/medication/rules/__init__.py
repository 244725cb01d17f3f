"""The rule base, its graph and its packs."""
