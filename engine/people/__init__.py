"""Staff, their rights and their profiles."""
