"""Small states and plans in Terraform's formats, and a stack to send them to."""

import json
import uuid
from pathlib import Path

CASES = Path(__file__).parent.parent / "cases"
PROVIDER = "example.com/acme/acme"
APPLY, PLAN = "OperationTypeApply", "OperationTypePlan"


def case_file(name):
    return (CASES / name).read_bytes()


def state(serial, things, *, lineage="lineage-1", outputs=None, sensitive=(), compact=False):
    """`things` maps a name to the attributes of `acme_thing.NAME`. The name is its `id` by default."""
    marks = [[{"type": "get_attr", "value": name}] for name in sensitive]
    resources = [
        {
            "mode": "managed",
            "type": "acme_thing",
            "name": name,
            "provider": f'provider["{PROVIDER}"]',
            "instances": [{"schema_version": 0, "attributes": {"id": name, **values}, "sensitive_attributes": marks}],
        }
        for name, values in things.items()
    ]
    header = {"version": 4, "terraform_version": "1.15.5", "serial": serial, "lineage": lineage}
    document = header | {"outputs": outputs or {}, "resources": resources, "check_results": None}
    return (json.dumps(document, **({"separators": (",", ":")} if compact else {"indent": 2})) + "\n").encode()


def plan(before, after, *, stored=None, written=None, variables=None, sensitive=(), **top):
    """`before` is what the refresh found, `after` what is configured, and `stored` what the state held.

    Under `ignore_changes`, what the source has `written` is not what the plan wants.
    """
    mask = dict.fromkeys(sensitive, True)

    def who(name):
        return {"address": f"acme_thing.{name}", "mode": "managed", "type": "acme_thing", "name": name}

    def entry(name, old, new):
        action = "create" if old is None else "delete" if new is None else "no-op" if old == new else "update"
        old, new = (values if values is None else {"id": name, **values} for values in (old, new))
        change = {"actions": [action], "before": old, "after": new, "after_unknown": {}}
        change |= {"before_sensitive": mask, "after_sensitive": mask}
        return who(name) | {"provider_name": PROVIDER, "change": change}

    def tree(things):
        listed = [who(it) | {"provider_name": PROVIDER, "values": {"id": it, **things[it]}} for it in things]
        return {"root_module": {"resources": listed} if listed else {}}

    configured = [
        who(name) | {"expressions": {key: {"constant_value": value} for key, value in values.items()}}
        for name, values in (written or after).items()
    ]
    document = {
        "format_version": "1.2",
        "terraform_version": "1.15.5",
        "variables": {name: {"value": value} for name, value in (variables or {}).items()},
        "planned_values": tree(after),
        "resource_changes": [entry(name, before.get(name), after.get(name)) for name in before | after],
        "resource_drift": [
            entry(it, old, before.get(it)) for it, old in (stored or {}).items() if old != before.get(it)
        ],
        "prior_state": {"format_version": "1.0", "values": tree(before)},
        "configuration": {"root_module": {"resources": configured}},
    }
    return json.dumps(document | top).encode()


def lock_body(lock_id, operation=APPLY):
    times = {"Version": "1.15.5", "Created": "2025-01-31T09:00:00.123456789Z"}
    return {"ID": lock_id, "Operation": operation, "Info": "", "Who": "runner@ci", "Path": "", **times}


class Stack:
    """Plays Terraform's and a pipeline's side of the wire."""

    def __init__(self, daemon, name):
        self.daemon, self.name, self.path = daemon, name, f"/state/{name}"

    def lock(self, lock_id, operation=APPLY):
        return self.daemon.http.request("LOCK", self.path, json=lock_body(lock_id, operation))

    def unlock(self, lock_id):
        return self.daemon.http.request("UNLOCK", self.path, json=lock_body(lock_id))

    def force_unlock(self):
        return self.daemon.http.request("UNLOCK", self.path, content=iter(()))

    def write(self, body, lock_id=None, **headers):
        return self.daemon.http.post(
            self.path, content=body, params={"ID": lock_id} if lock_id else {}, headers=headers
        )

    def read(self):
        return self.daemon.http.get(self.path)

    def run(self, *states, operation=APPLY):
        """One Terraform command through the backend."""
        lock_id = str(uuid.uuid4())
        replies = [self.lock(lock_id, operation), *(self.write(it, lock_id) for it in states), self.unlock(lock_id)]
        assert all(reply.status_code == 200 for reply in replies), [reply.text for reply in replies]

    def plan(self, before, after, /, *, stored=None, written=None, variables=None, sensitive=(), config="1", **query):
        body = plan(before, after, stored=stored, written=written, variables=variables, sensitive=sensitive)
        return self.daemon.post("/v1/plans", body, stack=self.name, config=config, **query)

    def apply(self, planned=None, status="succeeded", **query):
        named = {"plan": planned["id"]} if planned else {}
        return self.daemon.post("/v1/applies", stack=self.name, status=status, **named, **query)

    def deploy(self, things, **query):
        """Create the things, with a replan that is empty."""
        self.apply(self.plan({}, things, **query))
        assert self.plan(things, things, **query)["verdict"] == "converged"

    def get(self, name, **query):
        return self.daemon.get(f"/v1/{name}", stack=self.name, **query)[name]

    def types(self, glob="*"):
        return [event["type"] for event in self.daemon.events(self.name, glob)]

    def open(self):
        return [(finding["address"].removeprefix("acme_thing."), finding["path"]) for finding in self.get("findings")]


def send_case(daemon, name, prefix, without=None):
    """Upload a recorded case, but for one kind of step. Yields each step with its stack and the reply."""
    routes = {"plan": "plans", "apply": "applies", "state": "states", "schema": "schemas"}
    serials, previous = {}, None
    for step in json.loads(case_file(f"{name}/case.json"))["steps"]:
        stack, body = f"{prefix}/{step.get('stack', 'main')}", case_file(f"{name}/{step['file']}")
        route, query = f"/v1/{routes[step['send']]}", step.get("query", {})
        if without == "apply" and step.get("verdict") not in (None, "pending"):
            # After such an apply, only a check is taken to be of the configuration that was applied.
            query |= {"check": True, **serials.get(stack, {})}
        if step["send"] == "state" and previous == without == "apply":
            # An apply that nobody reports is still observed, by its write through the backend.
            serials[stack] = {key: it for key, it in json.loads(body).items() if key in ("lineage", "serial")}
            yield step, stack, Stack(daemon, stack).run(body)
        else:
            yield step, stack, None if step["send"] == without else daemon.post(route, body, stack=stack, **query)
        previous = step["send"]
