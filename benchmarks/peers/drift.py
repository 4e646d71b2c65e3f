"""Much drift at once: what judging it costs, whom it holds up, and listing it."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from benchmarks.peers.rig import RELEASE, Figure, Rig, Wire, locks_during, milliseconds, paired, settle
from benchmarks.processes import cpu_seconds
from benchmarks.samples import Estate
from tests.support.daemon import Daemon

PLANS, SMALL = 60, 40
RESOURCES, STACKS = 1000, 1000
PAIRS = 9


def batch(rig: Rig) -> Iterator[Figure]:
    """It is what an hourly schedule does to a fleet that has drifted."""
    estates = [Estate(SMALL, seed=number) for number in range(PLANS)]
    with rig.daemon() as daemon, ThreadPoolExecutor(PLANS) as pool:

        def send_all(plans: list[bytes]) -> None:
            list(pool.map(lambda it: _judge(daemon, f"stack-{it[0]}", it[1]), enumerate(plans)))

        send_all([it.plan() for it in estates])
        times = locks_during(daemon, send_all, [it.plan(drifted=SMALL) for it in estates])
        assert len(daemon.get("/v1/findings", limit=10_000)["findings"]) == PLANS * SMALL
        yield Figure("the slowest lock during 60 drifted plans", *times, "ms", 0.05)


def diagnosis(rig: Rig) -> Iterator[Figure]:
    """The time is the CPU's, of the daemon and its workers. Each pair is of a new stack, so every finding is new."""
    with rig.daemon() as ours, rig.daemon(released=True) as released:
        pairs = []
        for number in range(PAIRS):
            estate = Estate(RESOURCES, seed=number)
            pairs.append((_judging_time(ours, f"s{number}", estate), _judging_time(released, f"s{number}", estate)))
        yield paired(f"judge 1,000 resources, all drifted, against {RELEASE}", 0.5, pairs)


def _judging_time(daemon: Daemon, stack: str, estate: Estate) -> float:
    Wire(daemon).send("POST", f"/state/{stack}", estate.state())
    _judge(daemon, stack, estate.plan())
    settle(daemon)
    body, before = estate.plan(drifted=RESOURCES), cpu_seconds(daemon)
    _judge(daemon, stack, body)
    spent = cpu_seconds(daemon) - before
    assert daemon.get("/v1/stacks", stack=stack)["stacks"][0]["open_findings"] == RESOURCES
    return 1000 * spent


def listing(rig: Rig) -> Iterator[Figure]:
    """Each stack has one finding, which is the worst case: each has its own secrets to look up."""
    with rig.daemon() as daemon, ThreadPoolExecutor(4) as pool:

        def drift(number: int) -> None:
            estate = Estate(2, seed=number)
            Wire(daemon).send("POST", f"/state/stack-{number}", estate.state())
            _judge(daemon, f"stack-{number}", estate.plan(drifted=1))

        list(pool.map(drift, range(STACKS)))
        settle(daemon)
        wire, lists = Wire(daemon), ("findings", "stacks")
        assert [len(daemon.get(f"/v1/{it}")[it]) for it in lists] == [STACKS, STACKS]
        times = [[milliseconds(wire.send, "GET", f"/v1/{it}") for it in lists] for _ in range(3 * PAIRS)]
        yield paired("list 1,000 findings, against 1,000 stacks", 4, [(one, other) for one, other in times])


def _judge(daemon: Daemon, stack: str, plan: bytes) -> None:
    Wire(daemon).send("POST", f"/v1/plans?stack={stack}&config=1", plan)
