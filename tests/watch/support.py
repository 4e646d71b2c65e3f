"""A stack in a folder, and a private daemon that can be told to watch it."""

import json
from pathlib import Path

from tests.support.daemon import eventually

QUICK = {"poll_seconds": 0.1, "replan_delay_seconds": 0, "confirm_seconds": 0, "retry_seconds": 0}
NEVER_SOON = "0 0 29 2 *"

# Its input is the file beside the stack's folder, so editing that is an outside edit.
FOLLOWER = """
data "terraform_remote_state" "world" {
  backend = "local"
  config  = { path = "WORLD" }
}
resource "terraform_data" "follower" { input = data.terraform_remote_state.world.outputs.size }
"""
RESTLESS = 'resource "terraform_data" "restless" { input = timestamp() }\n'
STEADY = 'resource "terraform_data" "steady" { input = "same" }\n'


def toml(*entries, **checks):
    def value(it):
        if isinstance(it, dict):
            return "{" + ", ".join(f"{name} = {value(member)}" for name, member in it.items()) + "}"
        return json.dumps(it, default=str)

    tables = [("[checks]", QUICK | checks), *(("[[watch]]", entry) for entry in entries)]
    return "".join(f"{head}\n" + "".join(f"{k} = {value(v)}\n" for k, v in table.items()) for head, table in tables)


def conditions(daemon, stack):
    return [it["type"] for shown in daemon.get("/v1/stacks", stack=stack)["stacks"] for it in shown["conditions"]]


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


class Watching:
    def __init__(self, space):
        self.space, self.daemon, self.stack = space, space.daemon, space.stack
        self.root = space.folder.parent

    def entry(self, **fields):
        source = {} if "git" in fields else {"folder": self.space.folder}
        schedule = {} if "interval" in fields else {"cron": NEVER_SOON}
        return {"stack": self.stack, "tool": self.space.tool} | source | schedule | fields

    def start(self, *entries, **checks):
        (self.daemon.folder / "driftlog.toml").write_text(toml(*entries, **checks))
        self.daemon.start()

    def once(self, entry, *, expect, token=None, env=None, options=()):
        """`driftlog watch --once`, as on another machine."""
        (self.root / "remote.toml").write_text(toml(entry))
        token = token or self.daemon.new_token("record", "state:read")
        env = {"DRIFTLOG_TOKEN": token, "XDG_CACHE_HOME": str(self.root / "cache")} | (env or {})
        done = self.daemon.cli("watch", "--config", self.root / "remote.toml", "--once", *options, check=False, env=env)
        assert done.returncode == expect, done.stdout + done.stderr
        return done

    def follower(self, size=1):
        self.set_world(size)
        return FOLLOWER.replace("WORLD", str(self.root / "world.tfstate"))

    def set_world(self, size):
        outputs = {"size": {"value": size, "type": "number"}}
        state = {"version": 4, "terraform_version": "1.0.0", "serial": size, "lineage": "w", "outputs": outputs}
        (self.root / "world.new").write_text(json.dumps(state))
        (self.root / "world.new").replace(self.root / "world.tfstate")

    def verdicts(self):
        return [it["data"]["verdict"] for it in self.daemon.events(self.stack, "plan.judged") if it["data"]["check"]]

    def wait(self, check, seconds=60):
        try:
            return eventually(check, seconds)
        except AssertionError:
            raise AssertionError(f"{self.space.event_types()}\n{self.daemon.log.read_text()}") from None
