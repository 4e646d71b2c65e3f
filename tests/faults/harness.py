"""Two daemons on one database, clients that use both, and a seeded series of faults."""

import random
import sqlite3
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from tests.faults.clients import STACKS, Clients
from tests.faults.disk import Disk
from tests.faults.history import History
from tests.faults.proxy import Proxy
from tests.support.daemon import Daemon, eventually
from tests.support.postgres import Cluster


class Harness(ExitStack):
    def __init__(self, database, seed, folder):
        super().__init__()
        self._database, self._seed, self._folder = database, seed, folder
        self._chance = random.Random(seed)
        self.history, self.faults = History(), Counter()

    def run(self, kills, progress=lambda kills: None):
        self._set_up()
        clients = Clients([it.port for it in self._fronts], self._daemons[0].token, self.history, self._seed)
        deck = []
        while self.faults["kills"] < kills and not self.history.surprises:
            deck = deck or self._deck()
            for fault in (deck.pop(), lambda: self._kill(kills - self.faults["kills"])):
                self._await_traffic()
                fault()
            progress(self.faults["kills"])
        self._await_traffic()
        clients.stop()
        self.faults["replies lost to clients"] = sum(it.replies_lost for it in self._fronts)
        if self._cluster:
            self.faults["replies lost to a COMMIT"] = self._back.replies_lost
        self._read_back()
        return self.history

    def _set_up(self):
        self.disk, self._cluster = Disk(), None
        self.callback(self.disk.remove)
        url = f"sqlite:///{self.disk.folder}/driftlog.db"
        if self._database == "postgres":
            self._cluster = Cluster(durable=True, parent=self.disk.folder)
            self.callback(self._cluster.remove)
            self._back = Proxy(self._cluster.port)
            self.callback(self._back.close)
            url = self._cluster.new_database().replace(f":{self._cluster.port}/", f":{self._back.port}/")
        first = Daemon(self._folder / "first", url)
        self._daemons = [first, Daemon(self._folder / "second", url, key=first.key, token=first.token)]
        self._fronts = [Proxy(daemon.port) for daemon in self._daemons]
        for daemon, front in zip(self._daemons, self._fronts, strict=True):
            self.callback(daemon.stop)
            self.callback(front.close)
        _start(self._daemons)

    def _deck(self):
        """Each kind comes once before any comes again, so that a short run has them all."""
        cheap, costly = [self._cut_clients, self._lose_reply], [self._fill_disk]
        if self._cluster:
            cheap, costly = [*cheap, self._cut_database, self._lose_commit], [*costly, self._restart_postgres]
        return self._chance.sample(cheap * 3, len(cheap) * 3) + self._chance.sample(cheap + costly, len(cheap + costly))

    def _await_traffic(self):
        """A fault counts only if the store has recovered from the last one and is taking writes."""
        written = self.history.count("write")
        eventually(lambda: self.history.count("write") > written or self.history.surprises, 150)
        time.sleep(self._chance.uniform(0, 0.1))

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
        self._back.cut()
        self.faults["cuts of all database connections"] += 1

    def _lose_commit(self):
        self._back.lose_reply_to(b"COMMIT")
        self._await_traffic()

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

    def _read_back(self):
        """From a daemon that has just started, so that no cache can stand in for the database."""
        history, daemon = self.history, self._daemons[0]
        if self._cluster:
            self._back.lose_reply_to(None)
        for each in self._daemons:
            each.kill()
        daemon.start()
        while page := daemon.get("/v1/events", after=history.events[-1]["position"] if history.events else 0)["events"]:
            history.events += page
        for stack in STACKS:
            written = [it["position"] for it in history.events if (it["stack"], it["type"]) == (stack, "state.written")]
            history.versions[stack] = [
                daemon.http.get(f"/v1/versions/@{position}/state", params={"stack": stack}).content
                for position in written
            ]
        verified = daemon.cli("verify", *daemon.location, check=False)
        if verified.returncode:
            history.verify_failure = f"exit {verified.returncode}: {verified.stdout}{verified.stderr}"
        history.surprises += [f"{it.log} has a traceback" for it in self._daemons if "Traceback" in it.log.read_text()]


def _start(daemons):
    for daemon in daemons:
        daemon.start(wait=False)
    for daemon in daemons:
        daemon.wait_until_ready()
