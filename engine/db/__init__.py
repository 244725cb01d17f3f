"""PostgreSQL: the pool, migrations and the audit log."""
