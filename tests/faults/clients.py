"""Clients that retry as Terraform does, with the same lock ID, bytes and key, only sooner and for longer."""

import random
import threading
import time
import uuid

import httpx

from tests.faults.history import Hold
from tests.support.files import lock_body, plan, state

STACKS = ("one", "two")
CLIENTS_PER_STACK = 2
PATIENCE_SECONDS = 120


class Clients:
    def __init__(self, ports, token, history, seed):
        self._ports, self._history, self._stopping = ports, history, threading.Event()
        self._http = httpx.Client(headers={"Authorization": f"Bearer {token}"}, timeout=60, trust_env=False)
        self._finished = set()
        jobs = [(self._apply, stack) for stack in STACKS * CLIENTS_PER_STACK]
        jobs += [(self._upload, "uploads"), (self._follow, "*")]
        self._threads = [
            threading.Thread(target=self._repeat, args=(*job, random.Random(f"{seed}/{number}")), daemon=True)
            for number, job in enumerate(jobs)
        ]
        for thread in self._threads:
            thread.start()

    def stop(self):
        self._stopping.set()
        for thread in self._threads:
            thread.join()
        self._http.close()

    def _repeat(self, job, stack, chance):
        try:
            while not self._stopping.wait(chance.uniform(0, 0.1)):
                job(stack, chance)
        except Exception as error:
            self._history.surprises.append(f"a client stopped: {error!r}")

    def _send(self, chance, method, path, expect=(200,), **options):
        """Each attempt goes to any replica, as through a load balancer."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            try:
                reply = self._http.request(method, f"http://127.0.0.1:{chance.choice(self._ports)}{path}", **options)
            except httpx.TransportError:
                pass
            else:
                self._history.statuses.append(reply.status_code)
                if reply.status_code < 500 and reply.status_code != 429:
                    assert reply.status_code in expect, f"{method} {path}: {reply.status_code} {reply.text}"
                    return reply
            time.sleep(0.05)
        raise TimeoutError(f"{method} {path} never succeeded")

    def _apply(self, stack, chance):
        path, lock = f"/state/{stack}", str(uuid.uuid4())
        while (reply := self._send(chance, "LOCK", path, (200, 423), json=lock_body(lock))).status_code == 423:
            if (holder := reply.json()["ID"]) in self._finished:  # An abandoned attempt landed after its unlock.
                self._send(chance, "UNLOCK", path, (200, 423), json=lock_body(holder))
            if self._stopping.wait(0.1):
                return
        hold = Hold(stack, lock, time.monotonic())
        self._history.holds.append(hold)
        serial = self._read(hold, chance)
        for step in range(1, chance.randint(1, 3) + 1):
            # Most instances stay as they were. Now and then there are enough to be written ahead of the append.
            things = {f"n{number}": {"size": number} for number in range(10)}
            things |= {f"m{it}": {"note": f"{lock}/{step}"} for it in range(320 if chance.random() < 0.01 else 2)}
            body = state(serial + step, things, compact=chance.random() < 0.5)
            self._send(chance, "POST", path, content=body, params={"ID": lock})
            hold.steps.append(("write", body))
        self._read(hold, chance)
        hold.end = time.monotonic()
        self._send(chance, "UNLOCK", path, json=lock_body(lock))
        self._finished.add(lock)

    def _read(self, hold, chance):
        reply = self._send(chance, "GET", f"/state/{hold.stack}", (200, 404))
        hold.steps.append(("read", reply.content if reply.is_success else None))
        return reply.json()["serial"] if reply.is_success else 0

    def _upload(self, stack, chance):
        run = str(uuid.uuid4())
        body = plan({"a": {"size": chance.randint(1, 3)}}, {"a": {"size": 1}}, stored={"a": {"size": 1}})
        query = {"stack": stack, "config": "1", "run": run}
        self._send(chance, "POST", "/v1/plans", (201,), content=body, params=query, headers={"Idempotency-Key": run})
        self._history.uploads.append(run)

    def _follow(self, stack, chance):
        followed = self._history.followed
        query = {"stack": stack, "after": followed[-1]["position"] if followed else 0, "wait": 1}
        followed += self._send(chance, "GET", "/v1/events", params=query).json()["events"]
