"""The faults that can strike a cluster. Each public method of `Strikes` breaks something and mends it again."""

import asyncio
from datetime import timedelta

from aiohttp import web

from bot.runtime.worker import connect_redis
from tests.faults.cluster import SERVERS, WORKERS
from tests.support.deployment import eventually

# Stands in for a full disk: while the flag is up, PostgreSQL refuses every write with that error.
DISK_SWITCH = """
CREATE TABLE disk AS SELECT false AS is_full;
CREATE FUNCTION refuse_if_full() RETURNS trigger LANGUAGE plpgsql AS
$$ BEGIN IF (SELECT is_full FROM disk) THEN RAISE disk_full; END IF; RETURN NULL; END $$;
DO $$ DECLARE name text; BEGIN
    FOR name IN SELECT tablename FROM pg_tables WHERE schemaname = 'public' AND tablename <> 'disk' LOOP
        EXECUTE format('CREATE TRIGGER disk BEFORE INSERT OR UPDATE ON %I EXECUTE FUNCTION refuse_if_full()', name);
    END LOOP;
END $$
"""


class Strikes:
    def __init__(self, cluster, rng, execute, remind, long_waits):
        """`execute` runs SQL. `remind` schedules a worker's job, and returns a test of whether it was shown."""
        self._cluster, self._rng, self._execute, self._remind = cluster, rng, execute, remind
        self._long_waits = long_waits

    async def server_is_killed(self):
        await self._kill(self._rng.choice(SERVERS))

    async def worker_is_killed(self):
        await self._kill(self._rng.choice(WORKERS))

    async def every_worker_stays_dead(self):
        self._cluster.kill(*WORKERS)
        await eventually(await self._remind(), 120)
        await self._cluster.start(*WORKERS)

    async def postgres_crashes(self):
        await self._stop(lambda: self._cluster.servers.stop_postgres("immediate"))

    async def postgres_restarts(self):
        await self._stop(self._cluster.servers.stop_postgres)

    async def disk_is_full(self):
        await self._execute("UPDATE disk SET is_full = true")
        await self._pause()
        await self._execute("UPDATE disk SET is_full = false")

    async def redis_stops(self):
        await self._stop(self._cluster.servers.stop_valkey)

    async def redis_is_flushed(self):
        redis = connect_redis(self._cluster.servers.urls.redis)
        await redis.flushall()
        await redis.connection_pool.disconnect()

    async def two_days_pass_at_once(self):
        self._cluster.clock.advance(hours=47)
        self._cluster.set_node_clocks()

    async def clock_jumps_ahead_and_back(self):
        self._cluster.set_node_clocks(wrong_by=timedelta(hours=25))
        await asyncio.sleep(2.5)  # for a round of planning
        self._cluster.set_node_clocks()

    async def model_is_slow(self):
        await self._model(lambda: asyncio.sleep(1))

    async def model_hangs(self):
        await self._model(lambda: asyncio.sleep(60))

    async def model_answers_429(self):
        await self._model(lambda: asyncio.sleep(0, web.json_response({"error": {"message": "rate limit"}}, status=429)))

    async def model_is_cut_off(self):
        half = '{"choices": [{"message": {"content": "可以'
        await self._model(lambda: asyncio.sleep(0, web.Response(text=half, content_type="application/json")))

    async def wecom_times_out(self):
        self._cluster.wecom.latency = 11
        await asyncio.sleep(0.2)
        self._cluster.wecom.latency = 0

    async def wecom_expires_the_token(self):
        self._cluster.wecom.revoke_tokens()

    async def robot_acknowledges_slowly(self):
        self._cluster.robot.ack_delay = 6
        await asyncio.sleep(1)
        self._cluster.robot.ack_delay = 0

    async def platforms_deliver_and_drop_the_connection(self):
        self._meet("drop", "drop")

    async def platforms_limit_the_rate(self):
        self._meet(45033, -1, *([45009] if self._long_waits else []))

    def _meet(self, *replies):
        cluster = self._cluster
        for faults in (cluster.wecom.faults, cluster.wecom.kf_faults, cluster.robot.faults, cluster.official.faults):
            faults.extend(replies)

    async def _kill(self, name):
        self._cluster.kill(name)
        await asyncio.sleep(self._rng.uniform(0, 0.5))
        await self._cluster.start(name)

    async def _stop(self, how):
        await asyncio.to_thread(how)
        await self._pause()
        await asyncio.to_thread(self._cluster.servers.start)

    async def _model(self, behaviour):
        self._cluster.model_fault = behaviour
        await self._pause()
        self._cluster.model_fault = None

    async def _pause(self):
        await asyncio.sleep(self._rng.uniform(0.3, 1))


KINDS = [name for name in vars(Strikes) if not name.startswith("_")]
