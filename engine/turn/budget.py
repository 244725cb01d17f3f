"""A person's daily allowance of tokens, and whether the model may be asked. Owns the table `token_use`."""

from dataclasses import dataclass
from datetime import date

from engine.db.pool import Executor
from engine.turn.engine import Engine

NO_MODEL = "未连接大模型"
NO_TOKENS = "今天的模型用量已到上限"
TOO_FAST = "发得太快了，模型要等一分钟"

# With placeholders for the parameters, since a turn's own statements include these.
USED_SQL = "SELECT tokens FROM token_use WHERE staff_id = {staff_id} AND day = {day}"
SPEND_SQL = """INSERT INTO token_use (staff_id, day, tokens)
               SELECT {staff_id}, {day}, {tokens}::bigint WHERE {tokens} > 0
               ON CONFLICT (staff_id, day) DO UPDATE SET tokens = token_use.tokens + excluded.tokens"""
GAUGES = {"tokens_today": ("The model's tokens used today", "SELECT sum(tokens) FROM token_use WHERE day = $2")}


@dataclass
class Budget:
    allowance: int  # what was left of the day's tokens when the work began
    tokens: int = 0  # spent since


async def load_budget(engine: Engine, staff_id: str) -> Budget:
    """For work that is not a turn."""
    used = await engine.db.fetchval(USED_SQL.format(staff_id="$1", day="$2"), staff_id, engine.clock.now().date())
    return Budget(engine.limits.tokens_per_day - (used or 0))


async def spend(db: Executor, staff_id: str, day: date, tokens: int) -> None:
    await db.execute(SPEND_SQL.format(staff_id="$1", day="$2", tokens="$3"), staff_id, day, tokens)


def why_no_model(engine: Engine, staff_id: str, budget: Budget) -> str:
    """Why this person cannot have the model now. If they can, it returns "" and counts one use."""
    if engine.model is None:
        return NO_MODEL
    if budget.allowance <= 0:
        return NO_TOKENS
    return "" if engine.model_turns.allows(staff_id) else TOO_FAST
