"""What the clients were told, and what the store holds afterwards. `checks.py` says whether the two agree."""

import re
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

# Every secret that a client makes has this form, so one search finds any of them.
SECRET = re.compile(rb"[0-9a-f]{20}hush")
# The attribute that holds an unmarked copy of one. Seeing it proves that a reader looked where a leak would be.
COPY = "remark"
# How many versions each prune is told to keep.
KEEP = 5


class Span(NamedTuple):
    """When the attempt that was answered was sent, and when its answer came."""

    sent: float
    answered: float


class Step(NamedTuple):
    """An acknowledged `read` or `write` of a state. No state reads as None."""

    kind: str
    body: bytes | None
    span: Span


@dataclass
class Hold:
    """A lock as its client knew it: from the reply that granted it to the first attempt to release it."""

    stack: str
    lock: str
    granted: Span
    end: float = float("inf")
    steps: list = field(default_factory=list)
    # A write or an unlock was told that the lock is not held.
    refused: Span | None = None


@dataclass
class Failover:
    # A moment at which the daemons could reach neither the old primary nor the new one.
    time: float
    # The position that the standby had reached, and the old primary's events after it.
    kept: int
    lost: list


@dataclass
class History:
    holds: list = field(default_factory=list)
    # Each is (run, span).
    uploads: list = field(default_factory=list)
    # Each is (stack, position of the version, position of the `state.restored`, span).
    rollbacks: list = field(default_factory=list)
    # How often each (stack, position of the version) was asked for, whatever came of it.
    rollbacks_asked: Counter = field(default_factory=Counter)
    # Old versions, pulled while prunes ran. Each is (stack, position, body or None for a 410, span).
    pulls: list = field(default_factory=list)
    # The events as a reader has them who followed the faults, and went back whenever it was told to.
    followed: list = field(default_factory=list)
    # The body of each alert.
    alerts: list = field(default_factory=list)
    # By the route, or `alert`: how many bodies held the place of an unmarked copy, and how many held a secret.
    copies_seen: Counter = field(default_factory=Counter)
    leaks: Counter = field(default_factory=Counter)
    failovers: list = field(default_factory=list)
    statuses: list = field(default_factory=list)
    surprises: list = field(default_factory=list)
    # Read from the store at the end. A version's body is by its position, and None for a 410.
    events: list = field(default_factory=list)
    versions: dict = field(default_factory=dict)
    verify_failure: str = ""

    def count(self, kind):
        return sum(step.kind == kind for hold in self.holds for step in hold.steps)

    def search(self, where, body):
        """Takes what was shown to somebody who may see no secret."""
        self.copies_seen[where] += COPY.encode() in body
        if SECRET.search(body):
            self.leaks[where] += 1

    def unalerted(self, events):
        """The positions of the drift events among these with a finding that no alert has told of."""
        told = set()
        for alert in self.alerts:
            data = alert["data"]
            for key in ("findings", "detected", "changed", "resolved"):
                kind = alert["type"] if key == "findings" else f"drift.{key}"
                told |= {(kind, data.get("plan"), finding["id"]) for finding in data.get(key, ())}
        return [
            event["position"]
            for event in events
            if event["type"] in ("drift.detected", "drift.changed", "drift.resolved")
            and any((event["type"], event["data"]["plan"], it["id"]) not in told for it in event["data"]["findings"])
        ]
