"""Clients that retry as Terraform does, with the same lock ID, bytes and key, only sooner and for longer."""

import hashlib
import json
import random
import threading
import time
import uuid
from functools import partial

import httpx

from tests.faults.history import COPY, KEEP, Hold, Span, Step
from tests.support.files import lock_body, plan, state

HTTP_STACKS, CLOUD_STACK = ("one", "two"), "acme/cloud"
STACKS = (*HTTP_STACKS, CLOUD_STACK)
# A killed daemon's claim holds up one stack's alerts for some seconds, so a single stack's would pile up.
PLANNED_STACKS = tuple(f"plans/{number}" for number in range(4))
CLIENTS_PER_STACK = 2
PATIENCE_SECONDS = 120
NOT_HELD = (409, 423)


class Clients:
    def __init__(self, ports, token, read_token, cloud_tokens, history, seed):
        self._ports, self._history, self._stopping = ports, history, threading.Event()
        self._http = httpx.Client(headers={"Authorization": f"Bearer {token}"}, timeout=60, trust_env=False)
        self._as_reader = {"Authorization": f"Bearer {read_token}"}
        self._finished, self._rolling_back, self._mark = set(), set(), {}
        self.writes = self.looks = 0
        # Each job has its longest pause.
        jobs = [(self._apply, [stack], 0.2) for stack in HTTP_STACKS * CLIENTS_PER_STACK]
        jobs += [(partial(self._apply_in_cloud, *it), [CLOUD_STACK], 0.4) for it in cloud_tokens.items()]
        jobs += [(self._upload, PLANNED_STACKS, 0.4), (self._follow, ["*"], 0.4), (self._look, STACKS, 0.6)]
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
        self._follow("*", random.Random(0), wait=0)  # It may not have asked since the last failover.
        self._http.close()

    def _repeat(self, job, stacks, pause, chance):
        try:
            while not self._stopping.wait(chance.uniform(0, pause)):
                job(chance.choice(stacks), chance)
        except Exception as error:
            self._history.surprises.append(f"a client stopped: {error!r}")

    def _send(self, chance, method, path, expect=(200,), **options):
        """Each attempt goes to any replica, as through a load balancer. The reply gains its `span`."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while (sent := time.monotonic()) < deadline:
            try:
                reply = self._http.request(method, f"http://127.0.0.1:{chance.choice(self._ports)}{path}", **options)
            except httpx.TransportError:
                pass
            else:
                self._history.statuses.append(reply.status_code)
                if reply.status_code < 500 and reply.status_code != 429:
                    assert reply.status_code in expect, f"{method} {path}: {reply.status_code} {reply.text}"
                    reply.span = Span(sent, time.monotonic())
                    return reply
            time.sleep(0.1)
        raise TimeoutError(f"{method} {path} never succeeded")

    def _apply(self, stack, chance):
        path, lock = f"/state/{stack}", str(uuid.uuid4())
        while (reply := self._lock(stack, lock, chance)).status_code == 423:
            # An abandoned attempt landed after its unlock, or a failover lost the unlock.
            if (holder := reply.json()["ID"]) in self._finished:
                self._send(chance, "UNLOCK", path, (200, 423), json=lock_body(holder))
            if self._stopping.wait(0.15):
                return
        hold = Hold(stack, lock, reply.span)
        self._history.holds.append(hold)
        serial = self._read(hold, chance)
        for step in range(1, chance.randint(1, 3) + 1):
            body = _state(serial + step, f"{lock}/{step}", chance)
            reply = self._send(chance, "POST", path, (200, *NOT_HELD), content=body, params={"ID": lock})
            if not reply.is_success:
                hold.refused = reply.span
                break
            hold.steps.append(Step("write", body, reply.span))
            self.writes += 1
        self._read(hold, chance)
        versions = self._newest_versions(stack, chance) if chance.random() < 0.4 else []
        # On a busy machine a rollback loses nearly every race for the lock, so for some the other writer waits.
        if len(versions) > 1 and (not self._history.rollbacks or chance.random() < 0.5):
            self._rolling_back.add(stack)
        hold.end = time.monotonic()
        reply = self._send(chance, "UNLOCK", path, (200, 423), json=lock_body(lock))
        hold.refused = hold.refused or (None if reply.is_success else reply.span)
        self._finished.add(lock)
        if len(versions) > 1:
            self._roll_back(stack, versions, chance)
            self._rolling_back.discard(stack)

    def _apply_in_cloud(self, name, token, stack, chance):
        """Such a lock is known only by its token, so its ID for the checks comes from the stack's status."""
        send = partial(self._send, chance, headers={"Authorization": f"Bearer {token}"})
        made = send(
            "POST", "/v1/tfe/organizations/acme/workspaces", (201,), json={"data": {"attributes": {"name": "cloud"}}}
        )
        path = f"/v1/tfe/workspaces/{made.json()['data']['id']}"

        def own_lock():
            listed = self._send(chance, "GET", "/v1/stacks", params={"stack": stack}).json()["stacks"]
            return next((it["lock"]["id"] for it in listed if it["lock"] and it["lock"]["actor"] == name), None)

        granted = send("POST", f"{path}/actions/lock", (200, 404, 409))
        # A failover can bring back the token's previous lock, which is not the one that was just granted.
        if granted.is_success and (lock := own_lock()) and lock not in self._finished:
            self._finished.add(lock)
            self._history.holds.append(hold := Hold(stack, lock, granted.span))
            serial = self._read(hold, chance)
            body = _state(serial + 1, lock, chance)
            known = {"serial": serial + 1, "lineage": json.loads(body)["lineage"], "md5": hashlib.md5(body).hexdigest()}
            announced = send("POST", f"{path}/state-versions", (201, 404, 409), json={"data": {"attributes": known}})
            if announced.is_success and own_lock() == lock:
                url = httpx.URL(announced.json()["data"]["attributes"]["hosted-state-upload-url"])
                if (reply := self._send(chance, "PUT", url.raw_path.decode(), (200, 409), content=body)).is_success:
                    hold.steps.append(Step("write", body, reply.span))
                    self.writes += 1
            self._read(hold, chance)
            hold.end = time.monotonic()
        # This also frees a lock whose grant was never heard of.
        send("POST", f"{path}/actions/unlock", (200, 404, 409))

    def _lock(self, stack, lock, chance):
        while stack in self._rolling_back and not self._stopping.wait(0.05):
            pass
        return self._send(chance, "LOCK", f"/state/{stack}", (200, 423), json=lock_body(lock))

    def _read(self, hold, chance):
        reply = self._send(chance, "GET", f"/state/{hold.stack}", (200, 404))
        hold.steps.append(Step("read", reply.content if reply.is_success else None, reply.span))
        return reply.json()["serial"] if reply.is_success else 0

    def _upload(self, stack, chance):
        """Most plans find a new drift, to a value that holds a new secret. The others resolve it."""
        run, wanted = str(uuid.uuid4()), {"a": {"handle": "", COPY: "none"}}
        secret = _secret(chance)
        found = {"a": {"handle": secret, COPY: f"see {secret}"}} if chance.random() < 0.7 else wanted
        body = plan(found, wanted, stored=wanted, sensitive=["handle"])
        query = {"stack": stack, "config": "1", "run": run}
        headers = {"Idempotency-Key": run}
        reply = self._send(chance, "POST", "/v1/plans", (201,), content=body, params=query, headers=headers)
        self._history.uploads.append((run, reply.span))

    def _follow(self, stack, chance, wait=1):
        followed = self._history.followed
        query = {"stack": stack, "after": len(followed), "wait": wait, **self._mark}
        reply = self._send(chance, "GET", "/v1/events", params=query)
        page = reply.json()
        if page.get("rewound"):
            del followed[page["next"] - len(page["events"]) :]
        followed += page["events"]
        self._mark = {"mark": mark} if (mark := reply.headers.get("Driftlog-Mark")) else {}

    def _show(self, chance, path, expect=(200,), **query):
        reply = self._send(chance, "GET", path, expect, params=query, headers=self._as_reader)
        self._history.search(path.partition("/@")[0], reply.content)
        return reply

    def _look(self, stack, chance):
        """As somebody who may read, but may see no secret."""
        self._show(chance, "/v1/resources", (200, 404), stack=stack, limit=20)
        self._show(chance, "/v1/findings", stack="plans/*")
        self._show(chance, "/v1/events", after=max(0, len(self._history.followed) - 20), limit=40)
        if versions := self._newest_versions(stack, chance):
            # A failover may take the version away, and a prune its body.
            self._show(chance, f"/v1/versions/@{chance.choice(versions)}", (200, 404, 410), stack=stack)
        self.looks += 1

    def _newest_versions(self, stack, chance):
        """Some that a prune keeps, and some that it may be erasing now."""
        reply = self._show(chance, "/v1/versions", (200, 404), stack=stack, limit=2 * KEEP)
        return [it["position"] for it in reply.json()["versions"]] if reply.is_success else []

    def _roll_back(self, stack, versions, chance):
        """It follows an unlock, or the other writer would nearly always hold the lock."""
        version = chance.choice(versions[1:])
        # With `expect`, a retry of one that was committed is refused.
        query = {"stack": stack, "version": f"@{version}", "expect": versions[0]}
        self._history.rollbacks_asked[stack, version] += 1
        reply = self._send(chance, "POST", "/v1/rollbacks", (200, 404, 409, 410, 423), params=query)
        if reply.is_success:
            self._history.rollbacks.append((stack, version, reply.json()["position"], reply.span))
        reply = self._send(chance, "GET", f"/v1/versions/@{version}/state", (200, 404, 410), params={"stack": stack})
        if reply.status_code != 404:
            self._history.pulls.append((stack, version, reply.content if reply.is_success else None, reply.span))


def _secret(chance):
    return f"{chance.getrandbits(80):020x}hush"


def _state(serial, note, chance):
    """The secret is marked under a name that gives nothing away, so only its being known can hide the copy."""
    secret = _secret(chance)
    things = {"a": {"handle": secret}, "b": {COPY: f"see {secret}"}}
    # Most instances stay as they were. Now and then there are enough to be written ahead of the append.
    things |= {f"n{number}": {"size": number} for number in range(8)}
    things |= {f"m{it}": {"note": note} for it in range(320 if chance.random() < 0.01 else 2)}
    return state(serial, things, sensitive=["handle"], compact=chance.random() < 0.5)
