"""Package inserts: installing them, matching their clauses against a chart, and quoting them."""
