"""Each of the harness's checks can fail."""

import pytest

from tests.faults.checks import violations
from tests.faults.history import KEEP, Failover, History, Hold, Span, Step


def at(moment):
    return Span(moment, moment + 0.1)


def body(serial, note):
    return b'{"serial": %d, "note": "%b"}' % (serial, note.encode())


def numbered(told, first=1, timeline=""):
    return [
        {"position": position, "id": f"{timeline}{position}", "stack": "s", "type": kind, "data": data}
        for position, (kind, data) in enumerate(told, first)
    ]


def append(history, kind, data):
    history.events += numbered([(kind, data)], len(history.events) + 1)


def alert(plan):
    return {"type": "drift.detected", "data": {"plan": plan, "findings": [{"id": "f"}]}}


def drift(plan):
    return "drift.detected", {"plan": plan, "findings": [{"id": "f"}]}


def without_a_failover():
    events = numbered(
        [
            ("lock.acquired", {"id": "a"}),
            ("state.written", {"lock": "a", "serial": 1}),
            ("lock.released", {"id": "a"}),
            ("lock.acquired", {"id": "b"}),
            ("state.written", {"lock": "b", "serial": 2}),
            ("lock.released", {"id": "b"}),
            ("state.restored", {"version": 2, "serial": 3}),
            ("lock.acquired", {"id": "c"}),
            drift("p"),
            ("plan.recorded", {"run": "r"}),
        ]
    )
    history = History(events=events, followed=events[:4], statuses=[200, 423, 503], alerts=[alert("p")])
    history.holds = [
        Hold("s", "a", at(0), 1, [Step("read", None, at(0.2)), Step("write", body(1, "a"), at(0.4))]),
        Hold("s", "b", at(2), 3, [Step("read", body(1, "a"), at(2.2)), Step("write", body(2, "b"), at(2.4))]),
        Hold("s", "c", at(5), 6, [Step("read", body(3, "a"), at(5.2))]),
    ]
    history.uploads, history.rollbacks, history.rollbacks_asked["s", 2] = [("r", at(7))], [("s", 2, 7, at(4))], 1
    history.versions, history.pulls = (
        {2: body(1, "a"), 5: body(2, "b"), 7: body(3, "a")},
        [("s", 2, body(1, "a"), at(4))],
    )
    history.search("alert", b'{"remark": "(sensitive)"}')
    return history


def with_a_failover():
    """At time 10 the standby has a's first write. It lacks a's second, a's unlock, all of b, and an upload."""
    kept = numbered([("lock.acquired", {"id": "a"}), ("state.written", {"lock": "a", "serial": 1})])
    lost = [
        ("state.written", {"lock": "a", "serial": 2}),
        ("lock.released", {"id": "a"}),
        ("lock.acquired", {"id": "b"}),
        ("state.written", {"lock": "b", "serial": 3}),
        ("plan.recorded", {"run": "r"}),
        drift("lost"),
    ]
    later = [
        ("log.rewound", {"last_seen_id": "old8", "shared": 2}),
        ("lock.released", {"id": "a"}),
        ("lock.acquired", {"id": "c"}),
        ("state.written", {"lock": "c", "serial": 2}),
        drift("new"),
    ]
    history = History(events=kept + numbered(later, 3), failovers=[Failover(10, 2, numbered(lost, 3, "old"))])
    b_steps = [Step("read", body(2, "a"), at(5)), Step("write", body(3, "b"), at(6)), Step("read", b"?", at(15))]
    history.holds = [
        Hold("s", "a", at(0), 3, [Step("write", body(1, "a"), at(1)), Step("write", body(2, "a"), at(2))]),
        Hold("s", "b", at(4), 16, b_steps, refused=at(14)),
        Hold("s", "c", at(11), 17, [Step("read", body(1, "a"), at(12)), Step("write", body(2, "c"), at(13))]),
    ]
    history.uploads, history.alerts = [("r", at(7))], [alert("lost"), alert("new")]
    history.versions, history.followed = {2: body(1, "a"), 6: body(2, "c")}, list(history.events)
    return history


def prune_the_newest(history):
    append(history, "history.pruned", {"versions": [7]})
    history.versions[7] = None


def prune_an_old_one(history):
    for serial in range(4, 4 + KEEP):
        append(history, "state.written", {"lock": "c", "serial": serial})
        history.holds[2].steps.append(Step("write", body(serial, "c"), at(5.5)))
        history.versions[len(history.events)] = body(serial, "c")
    append(history, "history.pruned", {"versions": [5]})


def write_twice(history):
    history.events[7:] = numbered([("lock.acquired", {"id": "b"}), ("state.written", {"lock": "b", "serial": 2})], 8)
    history.holds, history.uploads, history.alerts = history.holds[:2], [], []
    history.versions[9] = body(2, "b")


def restep(hold, number, **changes):
    hold.steps[number] = hold.steps[number]._replace(**changes)


def assert_only_complaint(history, damage, complaint):
    assert violations(history) == []
    damage(history)
    [found] = violations(history)
    assert complaint in found


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda it: it.holds[2].steps.append(Step("write", body(4, "c"), at(5.5))), "1 acknowledged writes are lost"),
        (write_twice, "once each and in order"),
        (lambda it: it.holds[1].steps.append(Step("read", body(1, "a"), at(2.6))), "did not see the last"),
        (lambda it: restep(it.holds[2], 0, body=body(2, "b")), "did not see the last"),
        (lambda it: setattr(it.holds[0], "end", 2.5), "two clients held the lock"),
        (lambda it: it.holds.append(Hold("s", "d", at(8))), "grant of lock d is lost"),
        (lambda it: setattr(it.holds[1], "refused", at(2.8)), "lock b was refused"),
        (lambda it: it.events[2].update(type="plan.observed"), "grants a lock that is held"),
        (lambda it: it.events[2].update(data={"id": "b"}), "releases a lock that is not held"),
        (lambda it: it.events.pop(), "there 0 times"),
        (lambda it: append(it, "plan.recorded", {"run": "r"}), "there 2 times"),
        (lambda it: it.events[-1].update(position=11), "has a gap"),
        (lambda it: it.followed.pop(1), "followed differs"),
        (lambda it: it.statuses.append(500), "was a 500"),
        (lambda it: setattr(it, "verify_failure", "exit 1"), "verify failed"),
        (lambda it: it.rollbacks.append(("s", 5, 8, at(4))), "rollback to @5 is lost"),
        (lambda it: it.rollbacks_asked.clear(), "more often than was asked"),
        (lambda it: it.versions.pop(5), "@5 does not read back"),
        (lambda it: it.versions.update({5: None}), "@5 does not read back"),
        (lambda it: it.versions.update({5: body(2, "b") + b"\n"}), "@5 does not read back"),
        (lambda it: it.versions.update({7: body(3, "b")}), "@7 does not read back"),
        (lambda it: it.pulls.append(("s", 5, None, at(4))), "a pull of @5"),
        (lambda it: it.pulls.append(("s", 5, body(1, "a"), at(4))), "a pull of @5"),
        (prune_the_newest, "was to be kept"),
        (prune_an_old_one, "@5 outlived its prune"),
        (lambda it: it.alerts.clear(), "1 drift events were never alerted"),
        (lambda it: it.alerts[0]["data"]["findings"].clear(), "never alerted"),
        (lambda it: it.alerts[0].update(type="drift.resolved"), "never alerted"),
        (lambda it: it.alerts.append(alert("q")), "which no log held"),
        (lambda it: it.search("/v1/resources", b"see 0123456789abcdef0123hush"), "/v1/resources showed a secret"),
        (lambda it: append(it, "log.rewound", {"last_seen_id": "3", "shared": 1}), "a rewind that never was"),
    ],
)
def test_the_checker_notices(damage, complaint):
    assert_only_complaint(without_a_failover(), damage, complaint)


def test_the_checker_notices_a_write_outside_its_lock():
    history = without_a_failover()
    history.events[4]["data"]["lock"] = "a"
    assert "event 5 is a write outside its lock" in violations(history)


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        # What was sent after the failover cannot have been lost in it.
        (lambda it: restep(it.holds[1], 1, span=at(10.5)), "1 acknowledged writes are lost"),
        (lambda it: it.uploads.append(("r", at(10.5))), "there 0 times"),
        # Nor can what is not in the suffix that the standby lacked.
        (lambda it: it.holds[0].steps.append(Step("write", body(9, "a"), at(2.5))), "1 acknowledged writes are lost"),
        (lambda it: it.failovers[0].lost[4].update(type="plan.observed"), "there 0 times"),
        (lambda it: it.versions.pop(2), "@2 does not read back"),
        (lambda it: restep(it.holds[2], 0, body=body(3, "b")), "did not see the last"),
        (lambda it: restep(it.holds[1], 0, body=body(1, "a")), "did not see the last"),
        (lambda it: setattr(it.holds[0], "end", 4.5), "two clients held the lock"),
        (lambda it: setattr(it.holds[1], "refused", at(8)), "lock b was refused"),
        (lambda it: it.followed.__setitem__(2, it.failovers[0].lost[0]), "followed differs"),
        (lambda it: it.alerts.pop(), "never alerted"),
        (lambda it: it.events[2].update(type="plan.observed"), "no event records"),
        (lambda it: it.events[2]["data"].update(shared=3), "says that lost events were kept"),
    ],
)
def test_a_failover_excuses_the_loss_of_its_suffix_and_nothing_else(damage, complaint):
    assert_only_complaint(with_a_failover(), damage, complaint)
