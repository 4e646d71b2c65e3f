"""The log as each primary held it. A run without a failover has one timeline.

A failover may lose a suffix of the commits, and nothing else. So each earlier log is made from the final one and the
suffixes that the standbys never got, and a reply is right if it is true of a log that was in use while it was awaited.
"""

import json
import re
from collections import Counter

_SERIAL = re.compile(rb'("serial": ?)\d+')


class Timeline:
    def __init__(self, events, start, end, bodies):
        self.events, self.start, self.end = events, start, end
        # Each version's bytes by its position; the position of each (lock, serial); the state that each lock found.
        self.versions, self.writes, self.state_at_lock = {}, {}, {}
        self.runs, self.pruned, current = Counter(), set(), {}
        for event in events:
            position, stack, kind, data = event["position"], event["stack"], event["type"], event["data"]
            if kind == "state.written":
                self.writes[data["lock"], data["serial"]] = position
                self.versions[position] = current[stack] = bodies.get((data["lock"], data["serial"]), b"")
            elif kind == "state.restored":
                restored = _SERIAL.sub(rb"\g<1>%d" % data["serial"], self.versions.get(data["version"], b""), count=1)
                self.versions[position] = current[stack] = restored
            elif kind == "lock.acquired":
                self.state_at_lock.setdefault(data["id"], current.get(stack))
            elif kind == "plan.recorded":
                self.runs[data["run"]] += 1
            elif kind == "history.pruned":
                self.pruned.update(data["versions"])


class Timelines:
    def __init__(self, history):
        bodies = {write_key(hold, step): step.body for hold in history.holds for step in writes_of(hold)}
        self.all, events, end = [], history.events, float("inf")
        for failover in reversed(history.failovers):
            self.all.insert(0, Timeline(events, failover.time, end, bodies))
            events, end = events[: failover.kept] + failover.lost, failover.time
        self.all.insert(0, Timeline(events, float("-inf"), end, bodies))
        self.final = self.all[-1]

    def during(self, span):
        return [it for it in self.all if it.start <= span.answered and span.sent <= it.end]


def writes_of(hold):
    return [step for step in hold.steps if step.kind == "write"]


def write_key(hold, step):
    return hold.lock, json.loads(step.body)["serial"]
