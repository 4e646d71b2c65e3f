"""The recorded runs of real Terraform and OpenTofu, sent to the daemon with as much and as little as users send."""

import json

import pytest

from store.drift.evidence import Evidence
from store.drift.ownership.names import lookups_for
from store.drift.providers.knowledge import shipped
from store.terraform.schema import Schemas
from tests.drift.histories import findings, judged, pair_findings, recorded_plan, said
from tests.support.cases import check_causes, fits, is_at
from tests.support.daemon import Daemon
from tests.support.files import CASES, case_file, send_case

NAMES = sorted(path.parent.name for path in CASES.glob("*/case.json"))


@pytest.fixture(scope="module")
def own_daemon(tmp_path_factory):
    started = Daemon(tmp_path_factory.mktemp("cases")).start()
    yield started
    started.stop()
    assert "Traceback" not in started.log.read_text()


@pytest.fixture
def daemon(own_daemon, stack):
    """Two runs of a case have the same IDs, so a state that was left behind would be the next run's rival."""
    yield own_daemon
    for name in {it["stack"] for it in own_daemon.get("/v1/resources", stack=f"{stack}/*", limit=1000)["resources"]}:
        own_daemon.http.delete(f"/state/{name}").raise_for_status()


def case(name):
    return json.loads(case_file(f"{name}/case.json"))


def sends(name, kind):
    return any(step["send"] == kind for step in case(name)["steps"])


# What each run leaves out. An apply that is not reported is seen only by the state that it wrote.
EVIDENCE = {"all": None, "no schema": "schema", "no states": "state", "observed": "apply"}
RUNS = [
    (name, evidence)
    for name in NAMES
    for evidence, left_out in EVIDENCE.items()
    if left_out is None or (sends(name, left_out) and (left_out != "apply" or sends(name, "state")))
    # Another stack is found through its state.
    if not (left_out == "state" and len({it["stack"] for it in case(name)["steps"]}) > 1)
]


def words(found):
    return f"{found['explanation']} {found['fix']}"


def at_step(daemon, stack, name, prefix):
    sent = (to for step, to, _ in send_case(daemon, name, stack) if step["file"].startswith(prefix))
    return daemon.findings(next(sent))


def unmoved(found):
    return [found[name] for name in ("id", "cause", "before", "after")]


@pytest.mark.parametrize(("name", "evidence"), RUNS)
def test_each_case_gets_its_causes_and_no_false_alarm(daemon, stack, name, evidence):
    advised, tried, states, unseen = {}, {}, {}, False
    for step, to, reply in send_case(daemon, name, stack, without=EVIDENCE[evidence]):
        if step["send"] == "apply":
            tried[to] = advised.pop(to, [])
        if step["send"] == "state" and evidence == "observed":
            held = json.loads(case_file(f"{name}/{step['file']}")) | {"serial": None}
            # An apply that leaves the state as it was cannot be observed, so the next verdict is another.
            unseen = unseen or states.get(to) == held
            states[to] = held
        if step["send"] != "plan":
            continue
        found = daemon.findings(to)
        assert len({(it["address"], it["path"]) for it in found}) == len(found)
        assert [it for it in found if not (it["rule"] and it["certainty"] and it["remedies"])] == []
        assert not [secret for secret in case(name).get("secrets", []) if secret in json.dumps([reply, found])]
        advised[to] = [unmoved(it) for it in found if it["apply_again_helps"] and it["planned"]]
        assert [it for it in tried.pop(to, []) if it in advised[to]] == [], "it says to apply again, which did not help"
        # Only the apply's own report shows that it failed or was targeted.
        if evidence == "observed" and step["verdict"] in ("apply-failed", "partial"):
            return
        if unseen:
            for want in (it for it in step.get("findings", []) if it["cause"] == ["ownership-conflict"]):
                assert any(is_at(it, want) and fits(it, want) for it in found), (want, found)
            return
        assert reply["verdict"] == step["verdict"]
        if "findings" in step:
            check_causes(step["findings"], found)


@pytest.mark.parametrize(
    ("name", "phrases"),
    [
        (
            "late-computed-module",
            ['lab_token.a.serial would be "serial-1"', "local.credential -> module.consumer.var.credential"],
        ),
        ("set-unknown-faulty", ['domain = "app.lab.example"', "random_id.header.hex"]),
        ("set-with-computed", ["the computed logical_device"]),
        ("phantom-change", ["no known value differs", "the sets in binding"]),
        ("normalization", ['Write location as "westeurope"']),
        ("normalization-on-read", ["A refresh returns", 'Write location as "westeurope"']),
        ("aws-normalization", ["vpc_security_group_ids instead"]),
        ("aws-network-ownership", ["cycle of period two"]),
    ],
)
def test_the_explanation_names_what_the_reader_needs(daemon, stack, name, phrases):
    texts = map(words, at_step(daemon, stack, name, "05"))
    assert any(all(phrase in text for phrase in phrases) for text in texts)


def test_the_route_runs_from_the_source_through_outputs_locals_and_inputs(daemon, stack):
    (found,) = at_step(daemon, stack, "late-computed-module", "05")
    assert [step.split(".")[0] for step in found["route"]] == ["module", "module", "local", "module"]
    assert found["apply_again_helps"]
    trail = [found["trail"][name] for name in ("applied", "refreshed", "replanned")]
    assert trail == ["token:serial-1", "token:serial-1", "token:serial-2"]


@pytest.mark.parametrize("name", ["aws-dropped-and-defaulted", "aws-network-ownership"])
def test_a_finding_keeps_its_path_and_cause_through_later_rounds(daemon, stack, name):
    first, last = (
        {(it["address"], it["path"], it["cause"]) for it in daemon.findings(to)}
        for step, to, _ in send_case(daemon, name, stack)
        if step["file"].startswith(("05", "11"))
    )
    # The other owner of a conflict gets its finding in round two.
    assert first <= last
    assert {cause for *_, cause in last - first} <= {"ownership-conflict"}


def test_our_own_apply_is_not_taken_for_an_outside_deletion(daemon, stack):
    found = {it["address"]: (it["cause"], it["source"]) for it in at_step(daemon, stack, "aws-network-ownership", "08")}
    assert found["aws_route.partner"] == ("ownership-conflict", "aws_route_table.public")
    assert {cause for cause, _ in found.values()} == {"ownership-conflict"}


def test_a_replacement_comes_first_and_its_knock_ons_under_it(daemon, stack):
    root, *rest = at_step(daemon, stack, "deferred-read", "05")
    assert (root["address"], root["replaces"], root["root"]) == ("null_resource.gate", True, None)
    assert [(it["root"], it["apply_again_helps"]) for it in rest] == [(root["id"], False)] * 2


@pytest.mark.parametrize(
    ("name", "cause", "caveat"),
    [
        ("normalization", "normalization", ""),
        ("set-with-computed", "set-with-computed", "This is a guess"),
        ("volatile-timestamp", "volatile-value", ""),
        ("changed-outside", "changed-outside", "no plan has found it clean yet"),
        ("late-computed", "unexplained", "One plan cannot"),
    ],
)
def test_a_lone_plan_says_what_it_can(name, cause, caveat):
    found = findings(Evidence(recorded_plan(name, "05")))[0]
    assert found.cause == cause
    assert caveat in said(found)


@pytest.mark.parametrize("name", NAMES)
def test_every_plan_with_work_has_a_finding_for_each_address(name):
    checked = set()
    for step in (it for it in case(name)["steps"] if it["send"] == "plan"):
        # The addresses come from the file, so that a reader which loses some cannot agree with itself.
        changes = json.loads(case_file(f"{name}/{step['file']}")).get("resource_changes", [])
        work = {it["address"] for it in changes if it["change"]["actions"] != ["no-op"]}
        plan = recorded_plan(name, step["file"].removesuffix("plan.json"))
        work |= set(plan.addresses())
        assert {it.address for it in findings(Evidence(plan))} >= work
        checked |= work
    assert checked


@pytest.mark.parametrize("without", [None, "state"])
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("late-computed", [("lab_token.a", "serial")]),
        ("normalization", [("lab_resource_group.test", "location")]),
        ("set-unknown-healthy", []),
        ("reordered-set-healthy", []),
        ("converged-update", []),
        ("failed-partial-apply", []),
        ("aws-healthy-platform", []),
    ],
)
def test_unplanned_changes(daemon, stack, name, expected, without):
    sent = send_case(daemon, name, stack, without=without)
    to = next(to for step, to, _ in sent if step["file"].startswith("05"))
    assert [tuple(it) for event in daemon.events(to) for it in event["data"].get("unplanned", ())] == expected


def test_lookups_name_what_drifted_and_hold_no_secret():
    plan, schemas = recorded_plan("aws-two-stacks", "10"), Schemas.read(case_file("aws-two-stacks/schema.json"))
    values = {it.value for one in plan.changes for it in lookups_for(one.type, one.before(schemas), shipped())}
    assert plan.changes[0].before(schemas)["arn"] in values
    assert not [value for value in values if "SECRET" in value]


@pytest.mark.parametrize(
    "pair", [*map(json.loads, case_file("look-alikes.jsonl").splitlines())], ids=lambda it: it["name"]
)
def test_a_real_change_that_looks_like_a_spelling_is_not_called_harmless(pair):
    found = pair_findings(pair["name"], pair["history"], pair["remote"], pair["configured"])
    assert found
    assert {it.cause for it in found} <= set(pair["cause"])


def test_a_healthy_stack_stays_quiet_on_later_checks(daemon, stack):
    *_, (step, to, _) = send_case(daemon, "aws-healthy-platform", stack)
    for _ in range(2):
        again = daemon.post("/v1/plans", case_file(f"aws-healthy-platform/{step['file']}"), stack=to, **step["query"])
        assert (again["verdict"], daemon.findings(to)) == ("converged", [])


def test_what_other_resources_own_is_quiet_even_when_it_is_new():
    plan = recorded_plan("aws-healthy-platform", "05")
    schemas = Schemas.read(case_file("aws-healthy-platform/schema.json"))
    judgement = judged(Evidence(plan, schemas, previous=recorded_plan("aws-healthy-platform", "02")))
    shared = ("ingress", "route", "inline_policy")
    assert [it.subject for it in judgement.findings.shown if it.path in shared] == []
    left_out = {(it.path, it.rule) for it in judgement.suppressed if it.path in shared}
    assert left_out == {(path, "owned-elsewhere") for path in shared}


def test_a_refresh_only_plan_uses_the_subjects_of_a_full_plan(daemon, stack):
    full = at_step(daemon, f"{stack}/full", "aws-out-of-band", "06")
    to, query = next(
        (to, it["query"]) for it, to, _ in send_case(daemon, "aws-out-of-band", stack) if it["file"][:2] == "05"
    )
    daemon.post("/v1/plans", case_file("aws-out-of-band/refresh-only-plan.json"), stack=to, **query)
    assert {(it["address"], it["path"]) for it in daemon.findings(to)} == {(it["address"], it["path"]) for it in full}
