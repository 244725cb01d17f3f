"""Xinglin's tables, as the migrations name them and PostgreSQL describes them. Any others are left alone."""

import re
from dataclasses import dataclass

from engine.db.migrate import Migrations
from engine.db.pool import Executor

VERSIONS = "schema_version"
CREATED = re.compile(
    r"^CREATE (?:OR REPLACE |UNLOGGED )?(TABLE|VIEW|SEQUENCE|FUNCTION|TYPE) (?:IF NOT EXISTS )?(\w+)", re.MULTILINE
)

_TABLES = """
SELECT relname, array_agg(attname ORDER BY attnum) AS columns,
       array_agg(attname) FILTER (WHERE atttypid = 'text'::regtype) AS text_columns,
       ARRAY(SELECT attname FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY(conkey)
             WHERE conrelid = pg_class.oid AND confrelid = to_regclass('staff')) AS staff_columns
FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
WHERE relkind = 'r' AND relname = ANY($1) AND relnamespace = current_schema()::regnamespace
GROUP BY pg_class.oid, relname ORDER BY relname
"""

_SEQUENCES = """
SELECT relname FROM pg_class WHERE relkind = 'S' AND relnamespace = current_schema()::regnamespace
AND (relname = ANY($1) OR oid IN (SELECT objid FROM pg_depend WHERE refobjid::regclass::text = ANY($1)))
"""


@dataclass(frozen=True)
class Table:
    name: str
    columns: list[str]
    text_columns: list[str]
    staff_columns: list[str]  # foreign keys to the staff list


def created_by(migrations: Migrations) -> list[tuple[str, str]]:
    """Each object's kind and name."""
    found = [each for steps in migrations.values() for sql in steps.values() for each in CREATED.findall(sql)]
    return [("TABLE", VERSIONS), *found]


async def own_tables(db: Executor, migrations: Migrations) -> list[Table]:
    rows = await db.fetch(_TABLES, [name for _, name in created_by(migrations)])
    return [Table(name, columns, texts or [], staff) for name, columns, texts, staff in rows]


async def own_sequences(db: Executor, migrations: Migrations) -> list[str]:
    return [name for (name,) in await db.fetch(_SEQUENCES, [name for _, name in created_by(migrations)])]


def quoted(*names: str) -> str:
    """Of names that come from the catalog."""
    return ", ".join(f'"{name}"' for name in names)
