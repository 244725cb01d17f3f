"""A running process: its database, worker and logs."""
