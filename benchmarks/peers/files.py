"""Writing and reading a 20 MB state against plain SQL, and judging a plan against `json.loads`."""

import json
from collections.abc import Iterator

import psycopg

from benchmarks.peers.rig import Figure, Rig, Wire, checksum, milliseconds, paired, settle
from benchmarks.samples import Estate

RESOURCES = 10_000
PAIRS, RESTARTS = 11, 7
UPSERT = "INSERT INTO states VALUES ('a', %s) ON CONFLICT (name) DO UPDATE SET data = excluded.data"


def states(rig: Rig) -> Iterator[Figure]:
    """The peer's table is the `pg` backend's: a text column, with PostgreSQL's defaults."""
    estate = Estate(RESOURCES)
    with rig.daemon() as daemon, psycopg.connect(rig.cluster.new_database(), autocommit=True) as peer:
        peer.execute("CREATE TABLE states (name text PRIMARY KEY, data text)")
        wire, writes = Wire(daemon), []
        wire.send("POST", "/state/a", estate.state())
        settle(daemon)
        for _ in range(PAIRS):
            estate.change()
            body = estate.state()
            ours = milliseconds(wire.send, "POST", "/state/a", body, checksum(body))
            writes.append((ours, milliseconds(peer.execute, UPSERT, [body.decode()])))
        yield paired("write a 20 MB state, 1% changed", 0.5, writes)

        def read_both() -> tuple[float, float]:
            select = milliseconds(lambda: peer.execute("SELECT data FROM states WHERE name = 'a'").fetchone())
            return milliseconds(wire.send, "GET", "/state/a"), select

        settle(daemon)
        yield paired("read it, warm", 1.0, [read_both() for _ in range(PAIRS)])
        cold = []
        for _ in range(RESTARTS):
            daemon.stop()
            wire = Wire(daemon.start())
            cold.append(read_both())
        assert wire.send("GET", "/state/a") == body
        yield paired("read it after a restart", 1.5, cold)


def plans(rig: Rig) -> Iterator[Figure]:
    estate = Estate(RESOURCES)
    with rig.daemon() as daemon:
        wire = Wire(daemon)
        wire.send("POST", "/state/a", estate.state())
        settle(daemon)
        for work, body, verdict, must in (
            ("empty", estate.plan(), "converged", 1.0),
            ("1% updated", estate.plan(updates=RESOURCES // 100), "external-drift", 0.45),
            ("1% drifted", estate.plan(drifted=RESOURCES // 100), "external-drift", 0.45),
        ):
            pairs = []
            for _ in range(PAIRS // 2):
                pairs.append(
                    (
                        milliseconds(wire.send, "POST", "/v1/plans?stack=a&config=1", body),
                        milliseconds(json.loads, body),
                    )
                )
            assert daemon.get("/v1/stacks")["stacks"][0]["verdict"] == verdict
            yield paired(f"judge a 10,000-resource plan, {work}", must, pairs)
