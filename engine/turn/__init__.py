"""One turn: from a message to its answer."""
