"""Recorded cases with damaged fields, sent to a daemon: `python -m fuzz.uploads sqlite|postgres SECONDS [SEED]`."""

import json
import random
import sys
import time
from collections import Counter
from contextlib import suppress

from fuzz.daemons import own_daemon
from fuzz.mutation import mutated
from tests.support.files import CASES

ROUTES = {"plan": "plans", "apply": "applies", "state": "states", "schema": "schemas"}
LISTS = ("stacks", "runs", "findings", "resources", "outputs", "versions", "events", "mutes")


def play(daemon, seed):
    """Yields every reply. The last plan is sent once more undamaged, and must be taken."""
    dice, stack = random.Random(seed), f"fuzz/{seed}"
    case = dice.choice(sorted(it.parent for it in CASES.glob("*/case.json") if not it.parent.name.startswith("aws")))
    steps, as_backend = json.loads((case / "case.json").read_text())["steps"], dice.random() < 0.5
    for step in steps:
        body = (case / step["file"]).read_bytes()
        for _ in range(dice.choice([0, 1, 2, 3])):
            with suppress(ValueError, RecursionError):
                body = mutated(body, dice, lines=step["send"] == "apply")
        if as_backend and step["send"] == "state":
            yield (written := daemon.http.post(f"/state/{stack}", content=body))
            assert written.status_code != 200 or daemon.http.get(f"/state/{stack}").content == body, seed
        else:
            query = {"stack": stack, **step.get("query", {})}
            yield daemon.http.post(f"/v1/{ROUTES[step['send']]}", content=body, params=query)
    last = [step for step in steps if step["send"] == "plan"][-1]
    query = {"stack": stack, **last.get("query", {})}
    yield (planned := daemon.http.post("/v1/plans", content=(case / last["file"]).read_bytes(), params=query))
    assert planned.status_code in (201, 500), (seed, planned.text)
    yield from reads(daemon, stack)


def reads(daemon, stack):
    def get(path, **query):
        return daemon.http.get(path, params={"stack": stack, **query})

    replies = {name: get(f"/v1/{name}") for name in LISTS}
    yield from replies.values()
    yield daemon.http.get("/v1/events", params={"stack": stack}, headers={"Accept": "application/msgpack"})
    yield from (get("/v1/search", type="*"), get(f"/outputs/{stack}"))
    listed = {name: reply.json()[name] if reply.is_success else [] for name, reply in replies.items()}
    for finding in listed["findings"][:2]:
        yield get(f"/v1/findings/{finding['id']}/report")
    for resource in listed["resources"][:1]:
        yield get("/v1/history", address=resource["address"][:1000])
    if versions := listed["versions"]:
        oldest, newest = (f"@{it['position']}" for it in (versions[-1], versions[0]))
        yield from (get(f"/v1/versions/{newest}"), get("/v1/diff", before=oldest, after=newest))


def is_list(reply):
    """Unlike a diff, which refuses an opaque version, a list has no cause to."""
    return reply.request.method == "GET" and reply.url.path.removeprefix("/v1/") in LISTS


def main(engine, seconds, first_seed=0):
    statuses, seed = Counter(), int(first_seed)
    with own_daemon(engine) as daemon:
        deadline = time.monotonic() + float(seconds)
        while time.monotonic() < deadline:
            for reply in play(daemon, seed):
                statuses[reply.status_code] += 1
                if reply.is_server_error or (reply.status_code == 422 and is_list(reply)):
                    statuses["faults"] += 1
                    print(f"seed {seed}: {reply.status_code} from {reply.request.method} {reply.url.path}", flush=True)
            seed += 1
        daemon.http.get("/metrics").raise_for_status()
        print(f"{seed - int(first_seed)} cases, replies: {dict(statuses)}")
    return bool(statuses["faults"])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
