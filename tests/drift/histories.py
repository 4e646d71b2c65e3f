"""Histories for the judge to read, made up on the spot or taken from a recorded case's files."""

import json
from dataclasses import replace

from store.drift.evidence import ApplyRecord, Evidence, PriorFinding
from store.drift.judge import judge
from store.drift.verdicts import Situation
from store.terraform.plan import read_plan
from store.terraform.schema import Schemas
from store.values.redaction import Redactor
from store.values.secrets import SecretMatcher
from tests.support.files import CASES

REDACTOR = Redactor(b"key", SecretMatcher())


def said(diagnosis):
    return f"{REDACTOR.text(diagnosis.explanation)} {REDACTOR.text(diagnosis.fix)}"


def judged(evidence, **situation):
    """The plan follows whatever the evidence shows to have come last."""
    plan, last = evidence.plan, evidence.applies[0] if evidence.applies and not evidence.converged else None
    follows = {True: "apply", False: "failed apply", None: "observed apply"}[last.succeeded] if last else "empty plan"
    usual = {"empty": plan.empty, "follows": follows, "refresh_only": plan.mode == "refresh-only"}
    judgement = judge(Situation(**usual | situation), evidence)
    for failure in judgement.failures:
        raise failure.error
    return judgement


def findings(evidence, **situation):
    return judged(evidence, **situation).findings.shown


def only(evidence):
    (found,) = findings(evidence)
    return found


def recorded_plan(name, prefix):
    return read_plan(next((CASES / name).glob(f"{prefix}*plan.json")).read_bytes())


def schemas_of(kind, *, computed=(), **types):
    """Each attribute is one that may be set or left to the service, but for those that only the provider sets."""
    attributes = {name: {"type": it, "optional": name not in computed, "computed": True} for name, it in types.items()}
    provider = {"resource_schemas": {kind: {"version": 0, "block": {"attributes": attributes}}}}
    return Schemas.read(json.dumps({"format_version": "1.0", "provider_schemas": {"x": provider}}).encode())


def refers(*names):
    return {"references": list(names)}


def entry(address, before, after, *, actions=None, unknown=None, sensitive=None, **more):
    steps = address.split("[")[0].split(".")
    default = "create" if before is None else "delete" if after is None else "update"
    change = {"actions": actions or [default if before != after or unknown else "no-op"], "before": before}
    change |= {"after": after, "after_unknown": unknown or {}, "replace_paths": more.pop("replace_paths", [])}
    change |= {"before_sensitive": sensitive or {}, "after_sensitive": more.pop("after_sensitive", sensitive or {})}
    mode = "data" if steps[0] == "data" else "managed"
    return {"address": address, "mode": mode, "type": steps[-2], "provider_name": "x", "change": change, **more}


def plan_of(*entries, **more):
    return read_plan(plan_json(*entries, **more))


def plan_json(*entries, drift=(), config=None, data=None, depends_on=None, **more):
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
    return json.dumps(plan | more).encode()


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
        return findings(Evidence(plan_of(change), applies=applies))
    replan = plan_of(change, drift=[entry(address, wanted, found)])
    return findings(Evidence(replan, applies=applies, converged=plan_of(entry(address, wanted, wanted))))


THING = "x_thing.a"


def steady(address, values):
    return entry(address, values, values)


def created(found, wanted, *others, returned=True, change=None, config=None, data=None, **evidence):
    """The replan after a create. The apply itself `returned` what is found, or else only the refresh finds it."""
    found, wanted = {"id": "t-1", **found}, {"id": "t-1", **wanted}
    made = [entry(it["address"], None, it["change"]["after"]) for it in others]
    applies = applied(plan_of(entry(THING, None, wanted), *made))
    drift = [] if returned else [entry(THING, wanted, found)]
    replan = plan_of(entry(THING, found, wanted, **change or {}), *others, drift=drift, config=config, data=data)
    return Evidence(replan, applies=applies, applied_since_previous=True, **evidence)


def updated(found, wanted, **evidence):
    """The replan after an update that left things as they were."""
    plan = plan_of(entry(THING, {"id": "t-1", **found}, {"id": "t-1", **wanted}))
    return Evidence(plan, applies=applied(plan), applied_since_previous=True, **evidence)


def later(found, wanted, *others, **evidence):
    """It read back as configured, and moved after that."""
    clean = plan_of(steady(THING, {"id": "t-1", **wanted}), *others)
    history = created(found, wanted, *others, returned=False, converged=clean, previous=clean, **evidence)
    return replace(history, applied_since_previous=False)


def next_round(evidence, plan=None):
    """The plan is applied, and is followed by `plan` or by its own like."""
    earlier = [
        PriorFinding(
            *it.subject, it.cause, it.planned, True, it.applies_survived, it.before, it.after, it.source,
            rule=it.rule, certainty=it.certainty, apply_again_helps=it.apply_again_helps, owner=it.owner,
            applies_since=1,
        )
        for it in findings(evidence)
    ]  # fmt: skip
    applies = [ApplyRecord(len(evidence.applies) + 1, evidence.plan, succeeded=True), *evidence.applies]
    since = {"converged": None, "previous": evidence.plan, "applied_since_previous": True}
    return replace(evidence, plan=plan or evidence.plan, applies=applies, earlier=earlier, **since)


def actions(found):
    return [it.action for it in found.remedies]
