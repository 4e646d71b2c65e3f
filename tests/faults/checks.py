"""Whether what the clients were told agrees with what the store holds."""

import itertools
from collections import defaultdict

from tests.faults.history import KEEP
from tests.faults.timelines import Timelines, write_key, writes_of


def violations(history):
    logs = Timelines(history)
    checks = (_holders, _writes, _reads, _rollbacks, _versions, _prunes, _uploads, _feed, _rewinds, _alerts)
    found = [*history.surprises, *_locks_in_the_log(history.events)]
    found += [it for check in checks for it in check(history, logs)]
    found += [f"{where} showed a secret {count} times" for where, count in history.leaks.items()]
    found += [f"a reply was a {it}" for it in set(history.statuses) if it >= 500 and it != 503]
    return found + ([f"verify failed: {history.verify_failure}"] if history.verify_failure else [])


def _by_stack(history):
    stacks = defaultdict(list)
    for hold in sorted(history.holds, key=lambda it: it.granted.answered):
        stacks[hold.stack].append(hold)
    return stacks.items()


def _holders(history, logs):
    """Two clients may believe that they hold a lock only if a failover has lost the grant to one."""
    for stack, holds in _by_stack(history):
        for first, second in itertools.pairwise(holds):
            together = (it.state_at_lock.keys() >= {first.lock, second.lock} for it in logs.all)
            if second.granted.answered < first.end and any(together):
                yield f"{stack}: two clients held the lock, {first.lock} and {second.lock}"
        for hold in holds:
            if not any(hold.lock in it.state_at_lock for it in logs.during(hold.granted)):
                yield f"{stack}: the grant of lock {hold.lock} is lost"
            elif hold.refused and all(hold.lock in it.state_at_lock for it in logs.during(hold.refused)):
                yield f"{stack}: the holder of lock {hold.lock} was refused"


def _writes(history, logs):
    for stack, holds in _by_stack(history):
        acknowledged = [(write_key(hold, step), step.span) for hold in holds for step in writes_of(hold)]
        if lost := sum(not any(key in it.writes for it in logs.during(span)) for key, span in acknowledged):
            yield f"{stack}: {lost} acknowledged writes are lost"
        stored = [it["data"] for it in history.events if (it["stack"], it["type"]) == (stack, "state.written")]
        if [(it["lock"], it["serial"]) for it in stored] != [
            key for key, _ in acknowledged if key in logs.final.writes
        ]:
            yield f"{stack}: the versions are not the acknowledged writes, once each and in order"


def _reads(history, logs):
    def is_right(log, hold, earlier, body):
        if hold.lock not in log.state_at_lock:
            return True  # A failover took the lock away, so anybody may have written.
        own = [step.body for step in earlier if step.kind == "write" and write_key(hold, step) in log.writes]
        return body == (own[-1] if own else log.state_at_lock[hold.lock])

    for hold in history.holds:
        for number, (kind, body, span) in enumerate(hold.steps):
            if kind == "read" and not any(is_right(it, hold, hold.steps[:number], body) for it in logs.during(span)):
                yield f"{hold.stack}: a read under {hold.lock} did not see the last acknowledged write"


def _rollbacks(history, logs):
    def restores(events):
        return [(it["stack"], it["data"]["version"]) for it in events if it["type"] == "state.restored"]

    for stack, version, position, span in history.rollbacks:
        if not any(restores(it.events[position - 1 : position]) == [(stack, version)] for it in logs.during(span)):
            yield f"{stack}: the acknowledged rollback to @{version} is lost"
    for (stack, version), done in itertools.groupby(sorted(restores(history.events))):
        if len(list(done)) > history.rollbacks_asked[stack, version]:
            yield f"{stack}: it was rolled back to @{version} more often than was asked"


def _versions(history, logs):
    for position, written in logs.final.versions.items():
        pruned = position in logs.final.pruned
        if history.versions.get(position, b"?") != (None if pruned else written):
            yield f"version @{position} " + ("outlived its prune" if pruned else "does not read back as it was written")
    for stack, position, body, span in history.pulls:
        possible = logs.during(span)
        if not any(position in it.pruned if body is None else it.versions.get(position) == body for it in possible):
            yield f"{stack}: a pull of @{position} got neither that version nor the news of its prune"


def _prunes(history, _):
    versions = defaultdict(list)
    for event in history.events:
        if event["type"] in ("state.written", "state.restored"):
            versions[event["stack"]].append(event["position"])
        elif event["type"] == "history.pruned" and {*event["data"]["versions"]} & {*versions[event["stack"]][-KEEP:]}:
            yield f"event {event['position']} prunes a version that was to be kept"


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


def _uploads(history, logs):
    for run, span in history.uploads:
        if logs.final.runs[run] > 1 or not any(it.runs[run] for it in logs.during(span)):
            yield f"upload {run} is there {logs.final.runs[run]} times"


def _feed(history, _):
    if [event["position"] for event in history.events] != list(range(1, len(history.events) + 1)):
        yield "the feed has a gap"
    if [it["id"] for it in history.followed] != [it["id"] for it in history.events[: len(history.followed)]]:
        yield "the feed that was followed differs from the log"


def _rewinds(history, logs):
    """Each failover that lost events is in the log that follows it, and nothing else passes for one."""
    explained = set()
    for failover, log in zip(history.failovers, logs.all[1:], strict=True):
        lost = {it["id"] for it in failover.lost}
        rewinds = [it for it in log.events if it["type"] == "log.rewound" and it["data"]["last_seen_id"] in lost]
        explained |= {it["id"] for it in rewinds}
        if lost and not rewinds:
            yield f"no event records that the log went back to {failover.kept}"
        if any(it["data"]["shared"] > failover.kept for it in rewinds):
            yield f"the record of the return to {failover.kept} says that lost events were kept"
    for event in history.events:
        if event["type"] == "log.rewound" and event["id"] not in explained:
            yield f"event {event['position']} records a rewind that never was"


def _alerts(history, logs):
    if silent := history.unalerted(history.events):
        yield f"{len(silent)} drift events were never alerted, the first at {silent[0]}"
    plans = {event["data"]["plan"] for log in logs.all for event in log.events if event["type"].startswith("drift.")}
    for alert in history.alerts:
        if alert["data"]["plan"] not in plans:
            yield f"an alert tells of drift in plan {alert['data']['plan']}, which no log held"
