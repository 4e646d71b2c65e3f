"""Write this release's fixtures, once, at the release: `python -m tests.compatibility.snapshot 0.1`.

A released folder is never written again. Later code has to open it as it is.
"""

import base64
import gzip
import json
import sys
import tempfile
from pathlib import Path

import click
import msgspec

from store import client
from store.cli import driftlog
from store.events.envelope import TYPES
from store.settings import setting_names
from tests.cloud.support import Cloud
from tests.support.daemon import Daemon
from tests.support.files import PLAN, Stack, send_case, state

RELEASES = Path(__file__).parent / "releases"
# It guards nothing but these made-up stacks.
KEY = base64.b64encode(b"the key of the test fixtures....").decode()
READS = [
    *(f"/v1/{name}" for name in ("stacks", "runs", "versions", "outputs", "mutes", "tokens", "webhooks")),
    "/v1/findings?status=all",
    "/v1/resources?stack=cases/*",
    "/v1/search?value=serial-2",
    "/v1/history?stack=own&address=acme_thing.n1",
]


def commands(command=driftlog, path=("driftlog",)):
    """Every command, and every option of each."""
    options = [name for it in command.params if isinstance(it, click.Option) for name in it.opts + it.secondary_opts]
    found = [" ".join(path), *(" ".join([*path, option]) for option in options)]
    for name in command.list_commands(None) if isinstance(command, click.Group) else ():
        found += commands(command.get_command(None, name), (*path, name))
    return found


def python_names():
    for name in client.__all__:
        yield f"python {name}"
        if isinstance(public := getattr(client, name), type):
            ours = [vars(it) for it in public.__mro__ if it.__module__.startswith("store.")]
            members = {member for it in ours for member in (*it, *it.get("__annotations__", ()))}
            yield from (f"python {name}.{member}" for member in members if not member.startswith("_"))


def surface(daemon):
    """The names that a program can be written against."""
    document = daemon.get("/openapi.json")
    operations = [(f"{method} {path}", it) for path, item in document["paths"].items() for method, it in item.items()]
    schemas = document["components"]["schemas"]
    return sorted(
        [
            *(route for route, _ in operations),
            *(f"{route} {parameter['name']}" for route, it in operations for parameter in it["parameters"]),
            *(f"{route} body.{field}" for route, it in operations for field in _body_fields(it, schemas)),
            *(f"event {name} {field.name}" for name, kind in TYPES.items() for field in msgspec.structs.fields(kind)),
            *(f"setting {name}" for name in setting_names()),
            *commands(),
            *python_names(),
        ]
    )


def _body_fields(operation, schemas):
    schema = operation.get("requestBody", {}).get("content", {}).get("application/json", {}).get("schema", {})
    return schemas.get(schema.get("$ref", "").rpartition("/")[2], {}).get("properties", {})


def own_states():
    """Long enough for a chain of manifests."""
    things = {f"n{number}": {"size": 0, "password": "made-up-password"} for number in range(200)}
    return [state(serial, things | {"n1": {"size": serial}}, sensitive=["password"]) for serial in (1, 2, 3)]


def fix_and_revert(daemon):
    wire, wanted = Stack(daemon, "fixed"), {name: {"location": "West Europe"} for name in "ab"}
    wire.apply(wire.plan({}, wanted))
    # A judgement that repeats its findings refers to the earlier one.
    for _ in range(2):
        judged = wire.plan({name: {"location": "westeurope"} for name in wanted}, wanted)
    patch = '--- a/main.tf\n+++ b/main.tf\n@@ -2 +2 @@\n-  location = "West Europe"\n+  location = "westeurope"\n'
    for finding, proved in zip(judged["findings"], (True, False), strict=True):
        named = {"finding": finding["id"], "plan": judged["id"], "remedy": finding["remedies"][0]["id"]}
        daemon.post("/v1/fixes", json=named | {"proved": proved, "patch": patch, "reason": "So."}, stack=wire.name)

    wire, applied, drifted = Stack(daemon, "reverted"), {"a": {"size": 1}}, {"a": {"size": 2}}
    wire.deploy(applied)
    [finding] = wire.plan(drifted, applied, stored=applied)["findings"]
    wire.apply(wire.plan(drifted, applied, stored=applied, targeted="true"), reverts=finding["id"])
    wire.plan(applied, applied)


def move_house(daemon):
    wire, applied = Stack(daemon, "former"), {"a": {"size": 1}}
    wire.run(state(1, applied))
    wire.deploy(applied)
    wire.plan({"a": {"size": 2}}, applied, stored=applied)
    daemon.cli("stack", "rename", "former", "renamed")
    for words in (["archive", "fixed"], ["unarchive", "fixed"], ["archive", "reverted"]):
        daemon.cli("stack", *words)

    cloud = Cloud(daemon, "acme/app")
    cloud.act("lock").raise_for_status()
    cloud.write(state(1, applied))
    cloud.act("unlock").raise_for_status()
    daemon.http.delete(Cloud(daemon, "acme/gone").by_name).raise_for_status()


def live_a_little(daemon):
    for name in ("late-computed", "sensitive-volatile", "set-with-computed", "set-unknown-faulty"):
        list(send_case(daemon, name, f"cases/{name}"))
    wire = Stack(daemon, "own")
    for body in own_states():
        wire.run(body)
    wire.lock("stuck", PLAN)
    wire.force_unlock()
    daemon.post("/v1/mutes", json={"stack": "cases/*", "cause": "volatile-value", "reason": "known"})
    daemon.post("/v1/accepts", json={"stack": "cases/set-with-computed/main", "reason": "reported"})
    daemon.post("/v1/webhooks", json={"url": daemon.url, "stacks": ["no-such-stack"]})
    fix_and_revert(daemon)
    move_house(daemon)
    daemon.client(None).post("/ui/sign-in", data={"token": daemon.token})
    daemon.cli("prune", "--keep", "2", "--stack", "own", *daemon.location)
    return daemon.new_token("state:read")


def write(release):
    folder = RELEASES / release
    folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        daemon = Daemon(Path(scratch), key=KEY).start()
        try:
            token = live_a_little(daemon)
            replies = {path: daemon.http.get(path).json() for path in READS}
            recorded = {"token": token, "replies": replies, "events": daemon.events("*")}
            (folder / "replies.json.gz").write_bytes(gzip.compress(json.dumps(recorded).encode(), mtime=0))
            (folder / "surface.txt").write_text("\n".join(surface(daemon)) + "\n")
        finally:
            daemon.stop()
        daemon.cli("export", folder / "archive.driftlog", *daemon.location)
        (folder / "driftlog.db.gz").write_bytes(gzip.compress((daemon.data / "driftlog.db").read_bytes(), mtime=0))


if __name__ == "__main__":
    write(sys.argv[1])
