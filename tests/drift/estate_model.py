"""A made-up estate that people and pipelines act on at random, and that knows which hand edits are live.

For a long run: `python -m tests.drift.estate_model HISTORIES`.
"""

import hashlib
import itertools
import json
import random
import sys
import tempfile
from copy import deepcopy
from pathlib import Path

from tests.support.daemon import Daemon
from tests.support.files import PROVIDER, Stack, plan, state

OUTSIDERS = ("changed-outside", "deleted-outside")
TAG = 'tags["by"]'
TYPES = {"id": "string", "size": "number", "zone": "string", "tags": ["map", "string"]}
BLOCK = {"attributes": {name: {"type": kind, "optional": True} for name, kind in TYPES.items()}}
SCHEMA = {
    "format_version": "1.0",
    "provider_schemas": {PROVIDER: {"resource_schemas": {"acme_thing": {"block": BLOCK}}}},
}


class Estate:
    """`size` is configured, `tags` is ignored so that its drift is silent, and the service lower-cases `zone`."""

    def __init__(self, daemon, name, seed):
        self.wire, self.random, self.fresh = (
            Stack(daemon, name),
            random.Random(seed),
            itertools.count(1000 * (seed + 1)),
        )
        daemon.post("/v1/schemas", json.dumps(SCHEMA), stack=name)
        self.is_backend = self.random.random() < 0.5
        self.source = {f"r{n}": {"size": n} for n in range(4)}
        if self.random.random() < 0.5:
            self.source["odd"] = {"size": 1, "zone": "West Europe"}
        self.remote, self.state, self.serial, self.story = {}, {}, 0, []
        # Each is a resource and a path. An edit that an unrecorded apply saved before any plan saw it leaves no trace.
        self.live, self.seen, self.traceless = set(), set(), set()
        self.apply_recorded() if self.random.random() < 0.6 else self.apply_unrecorded()

    def step(self):
        steps = {
            self.edit_by_hand: 5,
            self.undo_by_hand: 1,
            self.edit_source: 2,
            self.check: 5,
            self.refresh: 0.5,
            self.apply_recorded: 2,
            self.apply_failed: 1,
            self.apply_targeted: 1,
            self.apply_unrecorded: 1,
        }
        (step,) = self.random.choices(list(steps), list(steps.values()))
        self.story.append(step.__name__)
        step()

    def pick(self, things):
        name = self.random.choice(sorted(things)) if things else None
        self.story.append(f"  {name}")
        return name

    def edit_by_hand(self):
        name, path = self.pick(self.remote), self.random.choice(["size", "size", TAG, ""])
        if name is None:
            return
        self.story.append(f"  {path!r}")
        if path == "size":
            self.remote[name]["size"] = next(self.fresh)
        elif path:
            self.remote[name]["tags"] = {"by": f"hand-{next(self.fresh)}"}
        else:
            del self.remote[name]
            self.forget(name, "size", TAG)
        self.live.add((name, path))
        self.traceless.discard((name, path))

    def undo_by_hand(self):
        edited = {name for name, path in self.live if path == "size" and name in self.source}
        if name := self.pick({it for it in edited if self.state[it]["size"] == self.source[it]["size"]}):
            self.remote[name]["size"] = self.state[name]["size"]
            self.forget(name, "size")

    def edit_source(self):
        name, chance = self.pick(self.source), self.random.random()
        if chance < 0.15 and len(self.source) > 2:
            del self.source[name]
        elif chance < 0.3:
            self.source[f"r{next(self.fresh)}"] = {"size": 1}
        else:
            self.source[name]["size"] = next(self.fresh)

    def forget(self, name, *paths):
        for edits in (self.live, self.seen, self.traceless):
            edits -= {(name, path) for path in paths}

    def planned(self, source):
        return {name: it | {"tags": self.remote.get(name, {}).get("tags", {})} for name, it in source.items()}

    def send_plan(self, only=None, **query):
        def part(things):
            return {name: it for name, it in things.items() if only is None or name == only}

        configuration = json.loads(plan({}, self.source))["configuration"]
        after = self.remote if query.get("mode") else self.planned(self.source)
        document = json.loads(
            plan(part(self.remote), part(after), stored=part(self.state), configuration=configuration)
        )
        document["prior_state"] = json.loads(plan(self.state | part(self.remote) if only else self.remote, {}))[
            "prior_state"
        ]
        if query.get("mode"):
            document["resource_changes"] = []
        if not self.is_backend and self.serial:
            self.wire.daemon.post("/v1/states", state(self.serial, self.state), stack=self.wire.name)
        self.seen |= {it for it in self.live if only in (None, it[0])}
        query |= {"config": hashlib.sha256(json.dumps(self.source).encode()).hexdigest()}
        query |= {"lineage": "lineage-1", "serial": self.serial, "targeted": only is not None}
        return self.wire.daemon.post("/v1/plans", json.dumps(document), stack=self.wire.name, **query)

    def carry_out(self, source, names, refreshed):
        for name in names:
            if name in source:
                self.remote[name] = self.planned(source)[name] | ({"zone": "westeurope"} if name == "odd" else {})
            else:
                self.remote.pop(name, None)
            self.forget(name, "size", "", *([] if name in source else [TAG]))
        before = deepcopy(self.state)
        for name in refreshed:
            self.state.pop(name, None)
            self.state |= deepcopy({name: self.remote[name]} if name in self.remote else {})
        self.serial += self.state != before
        if self.is_backend:
            self.wire.run(*[state(self.serial, self.state)] * (self.state != before))

    def record(self, names, only=None, status="succeeded"):
        planned, before = self.send_plan(only), self.serial
        self.carry_out(self.source, names, [only] if only else self.everything())
        applied = self.wire.apply(planned, status, serial_before=before, serial_after=self.serial)
        if self.random.random() < 0.8:
            self.story.append("  replan")
            self.verify(self.send_plan(after=applied["id"]))

    def everything(self):
        return sorted({*self.source, *self.state})

    def apply_recorded(self):
        self.record(self.everything())

    def apply_failed(self):
        done = [name for name in self.everything() if self.random.random() < 0.5]
        self.story.append(f"  {done}")
        self.record(done, status="failed")

    def apply_targeted(self):
        name = self.pick(self.source)
        self.record([name], only=name)

    def apply_unrecorded(self):
        source = deepcopy(self.source)
        if self.random.random() < 0.6:
            source[self.pick(source)]["size"] = next(self.fresh)
        self.carry_out(source, self.everything(), self.everything())
        self.traceless |= self.live - self.seen

    def refresh(self):
        planned, before = self.send_plan(mode="refresh-only"), self.serial
        self.carry_out(self.source, [], self.everything())
        self.wire.apply(planned, serial_before=before, serial_after=self.serial)

    def check(self):
        self.verify(self.send_plan(check=True))

    def verify(self, reply):
        found = {(it["address"].removeprefix("acme_thing."), it["path"]): it["cause"] for it in reply["findings"]}
        # Nobody misses an object that the source has given up too.
        due = {(name, path) for name, path in self.live - self.traceless if path or name in self.source}
        story = "\n".join([f"backend: {self.is_backend}", *self.story, f"{reply['verdict']}: {found}"])
        assert reply["failures"] == [], story
        missed = {it for it in due if found.get(it) not in OUTSIDERS}
        blamed = {it for it, cause in found.items() if cause in OUTSIDERS} - self.live
        assert not missed and not blamed, f"{story}\nmissed: {missed}, wrongly blamed: {blamed}"


def live_through(daemon, name, seed, steps=20):
    estate = Estate(daemon, name, seed)
    for _ in range(steps):
        estate.step()
    estate.check()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        running, failed = Daemon(Path(folder)).start(), 0
        try:
            for number in range(int(sys.argv[1])):
                try:
                    live_through(running, f"model/{number}", number)
                except AssertionError as error:
                    failed += 1
                    print(f"seed {number}\n{error}\n")
        finally:
            running.stop()
    sys.exit(f"{failed} of {sys.argv[1]} histories failed" if failed else None)
