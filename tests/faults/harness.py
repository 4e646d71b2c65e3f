"""Two daemons on one database, clients that use both, and a seeded series of faults."""

import random
import sqlite3
import time
import traceback
from collections import Counter
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from tests.faults.clients import STACKS, Clients
from tests.faults.disk import Disk
from tests.faults.history import History
from tests.faults.proxy import Proxy
from tests.faults.standby import Standby
from tests.faults.upkeep import Upkeep
from tests.support.daemon import Daemon, eventually
from tests.support.postgres import Cluster
from tests.support.receiver import Receiver

# A short timeout makes a short lease, so that what a killed daemon was sending is soon sent again.
CONFIG = "[delivery]\ntimeout_seconds = 1\nlongest_retry_seconds = 1\n"
RECOVERY_SECONDS = 150


class Harness(ExitStack):
    def __init__(self, database, seed, folder):
        super().__init__()
        self._database, self._seed, self._folder = database, seed, folder
        self._chance = random.Random(seed)
        self.history, self.faults = History(), Counter()

    def run(self, kills, promotions=0, progress=lambda text: None):
        self._set_up()
        self._start_clients()
        try:
            self._cause_faults(kills, promotions, progress)
        except AssertionError:  # What a long run has gathered is still worth checking.
            self.history.surprises.append(f"the run stopped early: {traceback.format_exc()}")
        for proxy in self._backs:
            proxy.lose_reply_to(None)
        _start([daemon for daemon in self._daemons if daemon.process.poll() is not None])
        self._clients.stop()
        self._upkeep.finish()
        self.faults["replies lost to clients"] = sum(it.replies_lost for it in self._fronts)
        if self._cluster:
            self.faults["replies lost to a COMMIT"] = sum(it.replies_lost for it in self._backs)
        self._await_alerts()
        self._read_back()
        return self.history

    def _cause_faults(self, kills, promotions, progress):
        deck, done = [], self.faults
        while (done["kills"] < kills or done["promotions"] < promotions) and not self.history.surprises:
            # The promotions are spread evenly among the kills.
            if done["promotions"] < promotions and done["kills"] * (promotions + 1) >= kills * (done["promotions"] + 1):
                faults = [self._promote]
            else:
                deck = deck or self._deck()
                faults = [deck.pop(), lambda: self._kill(kills - done["kills"])]
            for fault in faults:
                self._await_traffic()
                fault()
            progress(f"{done['kills']} kills, {done['promotions']} promotions")
        self._await_traffic()
        # Even a short run has tried everything.
        history = self.history
        self._until(lambda: done["prunes"] and done["rebuilds"] and history.rollbacks and history.copies_seen["alert"])

    def _set_up(self):
        self.disk, self._cluster, self._backs = Disk(), None, []
        self.callback(self.disk.remove)
        urls = [f"sqlite:///{self.disk.folder}/driftlog.db"] * 2
        if self._database == "postgres":
            self._cluster = Cluster(durable=True, parent=self.disk.folder)
            self._clusters = [self._cluster]
            self.callback(lambda: [it.remove() for it in self._clusters if it.folder.exists()])
            self._backs = [self.enter_context(closing(Proxy(self._cluster.port))) for _ in urls]
            urls = [self._cluster.url().replace(f":{self._cluster.port}/", f":{it.port}/") for it in self._backs]
        first = Daemon(self._folder / "first", urls[0], config=CONFIG)
        second = Daemon(self._folder / "second", urls[1], config=CONFIG, key=first.key, token=first.token)
        self._daemons = [first, second]
        self._fronts = [Proxy(daemon.port) for daemon in self._daemons]
        for daemon, front in zip(self._daemons, self._fronts, strict=True):
            self.callback(daemon.stop)
            self.callback(front.close)
        _start(self._daemons)

    def _start_clients(self):
        def receive(message):
            # A sender that is killed leaves half a request.
            if len(message.body) == int(message.headers["content-length"]):
                self.history.search("alert", message.body)
                self.history.alerts.append(message.json)
            return 204

        daemon, receiver = self._daemons[0], self.enter_context(closing(Receiver()))
        receiver.answer = receive
        drift = ["drift.detected", "drift.changed", "drift.resolved"]
        daemon.post("/v1/webhooks", json={"url": receiver.url, "types": drift})
        ports = [it.port for it in self._fronts]
        writers = {name: daemon.new_token("state:write", name=name) for name in ("first", "second")}
        self._clients = Clients(ports, daemon.token, daemon.new_token("read"), writers, self.history, self._seed)
        self._upkeep = self.enter_context(closing(Upkeep(daemon, self.history, self.faults)))

    def _deck(self):
        """Each kind comes once before any comes again, so that a short run has them all."""
        cheap, costly = [self._cut_clients, self._lose_reply], [self._fill_disk]
        if self._cluster:
            cheap, costly = [*cheap, self._cut_database, self._lose_commit], [*costly, self._restart_postgres]
        return self._chance.sample(cheap * 3, len(cheap) * 3) + self._chance.sample(cheap + costly, len(cheap + costly))

    def _await_traffic(self):
        """A fault counts only if the store has recovered from the last one and is taking writes."""
        self._await("writes", 1)
        time.sleep(self._chance.uniform(0, 0.1))

    def _await(self, counter, more):
        wanted = getattr(self._clients, counter) + more
        self._until(lambda: getattr(self._clients, counter) >= wanted)

    def _until(self, check):
        eventually(lambda: self._upkeep.advance() or check() or self.history.surprises, RECOVERY_SECONDS)

    def _kill(self, at_most):
        victims = self._chance.sample(self._daemons, min(at_most, self._chance.choice((1, 1, 2))))
        for daemon in victims:
            assert daemon.process.poll() is None, f"a daemon died by itself: see {daemon.log}"
            daemon.process.kill()
        for daemon in victims:
            daemon.process.wait()
        self.faults["kills"] += len(victims)
        _start(victims)

    def _cut_clients(self):
        for front in self._fronts:
            front.cut()
        self.faults["cuts of all client connections"] += 1

    def _lose_reply(self):
        for front in self._fronts:
            front.lose_reply_to(self._chance.choice((b"LOCK /", b"UNLOCK /", b"POST /state", b"POST /v1/plans")))

    def _cut_database(self):
        for back in self._backs:
            back.cut()
        self.faults["cuts of all database connections"] += 1

    def _lose_commit(self):
        """It waits for the loss, for a daemon that met it at its start would exit, as it should."""
        back = self._chance.choice(self._backs)
        lost = back.replies_lost
        back.lose_reply_to(b"COMMIT")
        self._until(lambda: back.replies_lost > lost)

    def _promote(self):
        """No daemon is killed until both have served the new log, for a restart would clear what they remember."""
        standby = Standby(self._cluster, "postgres")
        self._clusters.append(standby.cluster)
        standby.fall_behind()
        self._await("writes", self._chance.randint(3, 12))
        for back in self._backs:
            back.switch(None)
        failover = standby.take_over()
        self.history.failovers.append(failover)
        self._cluster, old_head = standby.cluster, failover.kept + len(failover.lost)
        early, late = self._chance.sample(self._backs, 2)
        early.switch(self._cluster.port)
        # Every other time, one daemon comes back only to a head that has passed the one that it knew.
        if self.faults["promotions"] % 2:
            late.switch(self._cluster.port)
        self._until(lambda: standby.head(self._cluster) > old_head)
        if not self.faults["promotions"] % 2:
            late.switch(self._cluster.port)
        self._await("writes", 4)
        self._await("looks", 2)
        self.faults["promotions"] += 1

    def _restart_postgres(self):
        self._cluster.stop(self._chance.choice(("immediate", "immediate", "fast")))
        self._cluster.start()
        self.faults["restarts of PostgreSQL"] += 1

    def _fill_disk(self):
        """It stays full until a request is refused, or for two seconds: a database has some room inside its files."""
        writers = self._postgres_processes() if self._cluster else [it.process.pid for it in self._daemons]
        if not self._cluster:  # Or SQLite would go on writing over its old log.
            with closing(sqlite3.connect(self.disk.folder / "driftlog.db")) as database:
                database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        start, deadline = len(self.history.statuses), time.monotonic() + 2
        with self.disk.full(writers):
            while not (refused := 503 in self.history.statuses[start:]) and time.monotonic() < deadline:
                time.sleep(0.05)
        self.faults["full disks"] += 1
        self.faults["full disks that refused a request"] += refused
        if self._cluster:  # PostgreSQL stops itself when it cannot write its log.
            with suppress(AssertionError):
                self._cluster.stop()
            self._cluster.start()

    def _postgres_processes(self):
        parent = int((self._cluster.folder / "data" / "postmaster.pid").read_text().split()[0])
        return [parent, *map(int, Path(f"/proc/{parent}/task/{parent}/children").read_text().split())]

    def _await_alerts(self):
        """It gives up when none has come for a while, and the checks then say which are missing."""
        events, waiting, deadline = _events(self._daemons[0]), None, 0
        while (left := len(self.history.unalerted(events))) and (left != waiting or time.monotonic() < deadline):
            if left != waiting:
                waiting, deadline = left, time.monotonic() + 30
            time.sleep(0.1)

    def _read_back(self):
        """From a daemon that has just started, so that no cache can stand in for the database."""
        history, daemon = self.history, self._daemons[0]
        for each in self._daemons:
            each.kill()
        history.events = _events(daemon.start())
        for event in history.events:
            if event["stack"] in STACKS and event["type"] in ("state.written", "state.restored"):
                reply = daemon.http.get(f"/v1/versions/@{event['position']}/state", params={"stack": event["stack"]})
                history.versions[event["position"]] = None if reply.status_code == 410 else reply.content
        for each in self._daemons:
            history.search("a daemon's log", each.log.read_bytes())
        verified = daemon.cli("verify", *daemon.location, check=False)
        if verified.returncode:
            history.verify_failure = f"exit {verified.returncode}: {verified.stdout}{verified.stderr}"
        history.surprises += [f"{it.log} has a traceback" for it in self._daemons if "Traceback" in it.log.read_text()]


def _events(daemon):
    events = []
    while page := daemon.get("/v1/events", after=events[-1]["position"] if events else 0)["events"]:
        events += page
    return events


def _start(daemons):
    for daemon in daemons:
        daemon.start(wait=False)
    for daemon in daemons:
        daemon.wait_until_ready()
