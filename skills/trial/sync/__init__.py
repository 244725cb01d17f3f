"""Reading a study's source into the store, and announcing what changed."""
