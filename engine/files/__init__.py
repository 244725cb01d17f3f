"""Users' files: tables and data packs."""
