"""The append-only log of who saw which participant and who changed what."""

from collections.abc import Iterable

from engine.db.pool import Executor

COMMAND_LINE = "(command line)"


async def record(
    db: Executor, actor: str, action: str, *, study: str | None = None, subjects: Iterable[str] = (), detail: str = ""
) -> None:
    """`detail` names things by id: the log cannot be erased, so it holds no message text."""
    await db.execute(
        "INSERT INTO audit (actor, action, study, subjects, detail) VALUES ($1, $2, $3, $4, $5)",
        actor,
        action,
        study,
        sorted(subjects),
        detail,
    )
