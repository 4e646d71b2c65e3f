"""What the clients were told, what the store holds afterwards, and whether the two agree."""

import itertools
from collections import Counter, defaultdict
from dataclasses import dataclass, field


@dataclass
class Hold:
    """A lock as its client knew it: from the reply that granted it to the first attempt to release it."""

    stack: str
    lock: str
    start: float
    end: float = float("inf")
    # In order: ("read", body) and ("write", body), each acknowledged. No state reads as None.
    steps: list = field(default_factory=list)


@dataclass
class History:
    holds: list = field(default_factory=list)
    uploads: list = field(default_factory=list)
    # The events as a reader got them during the faults.
    followed: list = field(default_factory=list)
    statuses: list = field(default_factory=list)
    surprises: list = field(default_factory=list)
    # Read from the store at the end.
    events: list = field(default_factory=list)
    versions: dict = field(default_factory=dict)
    verify_failure: str = ""

    def count(self, kind):
        return sum(step == kind for hold in self.holds for step, _ in hold.steps)


def violations(history):
    found = [*history.surprises, *_locks_in_the_log(history.events), *_uploads(history), *_feed(history)]
    stacks = defaultdict(list)
    for hold in sorted(history.holds, key=lambda it: it.start):
        stacks[hold.stack].append(hold)
    for stack, holds in stacks.items():
        found += _one_stack(stack, holds, history.versions.get(stack, []))
    found += [f"a reply was a {it}" for it in set(history.statuses) if it >= 500 and it != 503]
    return found + ([f"verify failed: {history.verify_failure}"] if history.verify_failure else [])


def _one_stack(stack, holds, versions):
    for first, second in itertools.pairwise(holds):
        if second.start < first.end:
            yield f"{stack}: two clients held the lock, {first.lock} and {second.lock}"
    written = []
    for hold in holds:
        for kind, body in hold.steps:
            if kind == "write":
                written.append(body)
            elif body != (written[-1] if written else None):
                yield f"{stack}: a read under {hold.lock} did not see the last acknowledged write"
    if lost := set(written) - set(versions):
        yield f"{stack}: {len(lost)} acknowledged writes are lost"
    elif versions != written:
        yield f"{stack}: the versions are not the acknowledged writes, once each and in order"


def _locks_in_the_log(events):
    holders = {}
    for event in events:
        stack, kind, data = event["stack"], event["type"], event["data"]
        if kind == "lock.acquired":
            if stack in holders:
                yield f"event {event['position']} grants a lock that is held"
            holders[stack] = data["id"]
        elif kind == "lock.released" and holders.pop(stack, None) != data["id"]:
            yield f"event {event['position']} releases a lock that is not held"
        elif kind == "state.written" and holders.get(stack) != data["lock"]:
            yield f"event {event['position']} is a write outside its lock"


def _uploads(history):
    recorded = Counter(event["data"]["run"] for event in history.events if event["type"] == "plan.recorded")
    return [f"upload {run} is there {recorded[run]} times" for run in history.uploads if recorded[run] != 1]


def _feed(history):
    if [event["position"] for event in history.events] != list(range(1, len(history.events) + 1)):
        yield "the feed has a gap"
    if [it["id"] for it in history.followed] != [it["id"] for it in history.events[: len(history.followed)]]:
        yield "the feed that was followed differs from the log"
