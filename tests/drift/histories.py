"""Histories for the rules to read: from the recorded cases, or made up on the spot."""

import json
from dataclasses import replace
from pathlib import Path

from store.drift.diagnose import diagnose
from store.drift.evidence import ApplyRecord, Evidence, Neighbour, PriorFinding
from store.drift.silent import silent_drift
from store.terraform.instance import read_instance
from store.terraform.plan import read_plan
from store.terraform.schema import Schemas
from store.terraform.state import OUTPUTS, split_state
from store.terraform.stream import read_apply
from store.values.redaction import Redactor
from store.values.secrets import SecretMatcher

CASES = Path(__file__).parents[1] / "cases"
REDACTOR = Redactor(b"key", SecretMatcher())
JUDGED = ("not-converged", "external-drift", "apply-failed")


def said(diagnosis):
    return f"{REDACTOR.text(diagnosis.explanation)} {REDACTOR.text(diagnosis.fix)}"


def read_state(body, schemas):
    pieces = [piece for piece in split_state(body).pieces if piece.who != OUTPUTS]
    return {piece.who.address: read_instance(piece.who, bytes(piece.body), schemas) for piece in pieces}


class Stack:
    def __init__(self):
        self.schemas, self.state, self.applies, self.earlier = Schemas(), {}, [], {}
        self.plan = self.converged = self.previous = None
        self.applied = False

    def neighbours(self, name):
        for address, instance in self.state.items():
            writes = ((it, e) for it in self.applies if it.plan for e in it.plan.changes if e.address == address)
            last, entry = next(writes, (None, None))
            yield Neighbour(name, instance, entry and entry.after(self.schemas), last and last.position)

    def judge(self, plan, verdict, neighbours):
        history = Evidence(
            plan, self.schemas, self.applies, self.converged, self.previous, self.applied,
            neighbours=neighbours, earlier=list(self.earlier.values()),
        )  # fmt: skip
        found = diagnose(history) if verdict in JUDGED else []
        if verdict == "apply-failed":
            mismatches = {it.subject for it in found if it.cause == "plan-mismatch"}
            found = [it for it in found if (it.root or it.subject) in mismatches]
        if verdict != "pending":
            found += silent_drift(history)
            self.earlier = {subject: replace(it, open=False) for subject, it in self.earlier.items()}
            for it in found:
                self.earlier[it.subject] = PriorFinding(
                    *it.subject, it.cause, it.planned, True, 0, it.before, it.after, it.source
                )
            self.previous, self.applied = plan, False
        self.plan, self.converged = plan, plan if verdict == "converged" else self.converged
        return history, found


def replay(name, *, schema=True, observed=False, states=True):
    """Yields each plan's step, history and findings."""
    folder, stacks = CASES / name, {}
    for position, step in enumerate(json.loads((folder / "case.json").read_text())["steps"]):
        stack, body = stacks.setdefault(step["stack"], Stack()), (folder / step["file"]).read_bytes()
        if step["send"] == "schema" and schema:
            stack.schemas = Schemas.read(body)
        elif step["send"] == "state" and states:
            stack.state = read_state(body, stack.schemas)
            if stack.applies:
                stack.applies = [replace(stack.applies[0], state_after=stack.state), *stack.applies[1:]]
        elif step["send"] == "apply":
            log = read_apply(body)
            recorded = ApplyRecord(
                position, stack.plan, log, stack.state if states else None, None, log.status == "succeeded"
            )
            stack.applies = [ApplyRecord(position, state_before=stack.state) if observed else recorded, *stack.applies]
            stack.converged, stack.applied = None, True
        elif step["send"] == "plan":
            others = [it for key, other in stacks.items() if other is not stack for it in other.neighbours(key)]
            yield step, *stack.judge(read_plan(body), step["verdict"], others)


def at_step(name, prefix, **options):
    return next((history, found) for step, history, found in replay(name, **options) if step["file"].startswith(prefix))


def entry(address, before, after, *, actions=None, unknown=None, sensitive=None, **more):
    steps = address.split("[")[0].split(".")
    default = "create" if before is None else "delete" if after is None else "update"
    change = {"actions": actions or [default if before != after or unknown else "no-op"], "before": before}
    change |= {"after": after, "after_unknown": unknown or {}, "replace_paths": more.pop("replace_paths", [])}
    change |= {"before_sensitive": sensitive or {}, "after_sensitive": more.pop("after_sensitive", sensitive or {})}
    mode = "data" if steps[0] == "data" else "managed"
    return {"address": address, "mode": mode, "type": steps[-2], "provider_name": "x", "change": change, **more}


def plan_of(*entries, drift=(), config=None, data=None, depends_on=None, **more):
    """`config` gives each resource's expressions; without it every argument is a constant."""
    prior = [
        {"address": it["address"], "mode": it["mode"], "type": it["type"], "provider_name": "x"}
        | {"values": it["change"]["before"], "sensitive_values": it["change"]["before_sensitive"]}
        | {"depends_on": (depends_on or {}).get(it["address"], [])}
        for it in entries
        if it["change"]["before"] is not None
    ] + [{"address": address, "mode": "data", "values": values} for address, values in (data or {}).items()]
    expressions = {it["address"].split("[")[0]: _constants(it["change"]["after"]) for it in entries} | (config or {})
    resources = [{"address": address, "expressions": it} for address, it in expressions.items()]
    plan = {
        "format_version": "1.2",
        "planned_values": {"root_module": {"resources": []}},
        "resource_changes": entries,
        "resource_drift": drift,
        "prior_state": {"values": {"root_module": {"resources": prior}}},
        "configuration": {"root_module": {"resources": resources}},
    }
    return read_plan(json.dumps(plan | more).encode())


def _constants(values):
    return {name: {"constant_value": it} for name, it in (values or {}).items() if name != "id" and it is not None}


def applied(*plans):
    """Rounds from plans, oldest first."""
    return [ApplyRecord(position, plan, succeeded=True) for position, plan in enumerate(plans, 1)][::-1]


def pair_findings(name, history, remote, configured):
    """`create`: it differs from the start; `update`: an update did not stick; `later`: it converged, then moved."""
    kind, attribute = name.split(".")
    address, found, wanted = f"{kind}.this", {"id": "i-1", attribute: remote}, {"id": "i-1", attribute: configured}
    applies = applied(plan_of(entry(address, found if history == "update" else None, wanted)))
    change = entry(address, found, wanted, actions=["update"])
    if history != "later":
        return diagnose(Evidence(plan_of(change), applies=applies))
    replan = plan_of(change, drift=[entry(address, wanted, found)])
    return diagnose(Evidence(replan, applies=applies, converged=plan_of(entry(address, wanted, wanted))))
