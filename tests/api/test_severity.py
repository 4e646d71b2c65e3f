"""How much a finding matters, and every surface that sorts or filters by it."""

import json

import pytest

from store.client import Client
from tests.alerts.helpers import settled, subscribe
from tests.support.daemon import Daemon
from tests.support.files import Stack, plan

pytestmark = pytest.mark.sqlite_only

WANTED = {"a": {"tags": {"team": "x"}}, "b": {"size": 1}, "c": {"members": ["ann"]}}
FOUND = {"a": {"tags": {"team": "y"}}, "b": {"size": 9}, "c": {"members": ["ann", "eve"]}}
READ = {"Effect": "Allow", "Action": "s3:GetObject", "Resource": "arn:aws:s3:::logs/*"}
OWN_FILE = """
[[attribute]]
match = "acme_thing.members"
severity = "low"
reason = "These are a mailing list's."
examples = [{ was = ["a"], now = ["a", "b"], expect = "changed-outside", severity = "low" }]
"""


def drifted(wire, found=FOUND, wanted=WANTED):
    wire.deploy(wanted)
    return wire.plan(found, wanted, stored=wanted)


def severities(findings):
    return [it["severity"] for it in findings]


def policy(*statements):
    return json.dumps({"Version": "2012-10-17", "Statement": statements})


def rule(network, port=22):
    return {"cidr_blocks": [network], "from_port": port, "to_port": port, "protocol": "tcp"}


def network_policy(*rules):
    return [{"ingress": list(rules)}]


PEER = {"from": [{"ip_block": [{"cidr": "10.0.0.0/8"}]}], "ports": [{"port": "443"}]}


@pytest.mark.parametrize(
    ("place", "wanted", "found", "severity"),
    [
        ("aws_security_group.ingress", [rule("10.0.0.0/8")], [rule("0.0.0.0/0")], "high"),
        ("aws_security_group.ingress", [rule("0.0.0.0/0")], [rule("10.0.0.0/8")], "medium"),
        ("aws_security_group.ingress", [rule("0.0.0.0/0", 443)], [rule("0.0.0.0/0")], "high"),
        ("aws_security_group.ingress", [rule("10.0.0.0/8"), rule("10.0.0.0/8", 80)], [rule("10.0.0.0/8")], "medium"),
        ("aws_security_group.ingress", [rule("10.0.0.0/8") | {"from_port": 0}], [rule("10.0.0.0/8")], "medium"),
        ("aws_security_group.ingress", [rule("10.0.0.0/8")], [rule("10.0.0.0/8") | {"description": "ssh"}], "low"),
        ("aws_iam_policy.policy", policy(READ), policy(READ, READ | {"Action": "*", "Resource": "*"}), "high"),
        ("aws_iam_policy.policy", policy(READ), policy(READ, READ | {"Effect": "Deny", "Action": "*"}), "medium"),
        ("aws_iam_policy.policy", policy(READ, READ | {"Effect": "Deny", "Action": "*"}), policy(READ), "high"),
        ("aws_iam_policy.policy", policy(READ | {"Action": "s3:*"}), policy(READ), "medium"),
        ("aws_db_instance.deletion_protection", True, False, "high"),
        ("aws_db_instance.deletion_protection", False, True, "medium"),
        ("postgresql_role.superuser", False, True, "high"),
        ("postgresql_role.superuser", True, False, "medium"),
        ("kubernetes_network_policy_v1.spec", network_policy(), network_policy({"from": [], "ports": []}), "high"),
        ("kubernetes_network_policy_v1.spec", network_policy(PEER), network_policy(PEER | {"from": []}), "high"),
        ("kubernetes_network_policy_v1.spec", network_policy(PEER), network_policy(), "medium"),
        ("acme_thing.acl", "private", "public-read", "high"),
        ("acme_thing.user_name", "ann", "bob", "medium"),
        ("acme_thing.tags", {"Owner": "ann"}, {"Owner": "bob"}, "low"),
        ("acme_thing.match_labels", {"app": "web"}, {"app": "api"}, "medium"),
    ],
)
def test_wider_access_is_high_and_narrower_is_not(wire, place, wanted, found, severity):
    kind, name = place.split(".")

    def send(before):
        body = plan(before, {"a": {name: wanted}}, stored=before and {"a": {name: wanted}})
        return wire.daemon.post("/v1/plans", body.replace(b"acme_thing", kind.encode()), stack=wire.name, config="1")

    wire.apply(send({}))
    send({"a": {name: wanted}})
    findings = send({"a": {name: found}})["findings"]
    assert set(severities(findings)) == {severity}, [(it["path"], it["cause"]) for it in findings]


def test_a_deletion_is_high_and_a_respelling_low(wire):
    wanted = {"a": {"location": "West Europe"}, "b": {}}
    wire.apply(wire.plan({}, wanted))
    findings = wire.plan({"a": {"location": "westeurope"}}, wanted, stored=wanted)["findings"]
    assert [(it["address"], it["severity"]) for it in findings] == [("acme_thing.b", "high"), ("acme_thing.a", "low")]


def test_lists_lead_with_the_worst_across_stacks_and_pages(daemon, stack):
    drifted(Stack(daemon, f"{stack}/a"), WANTED | {"a": FOUND["a"]})
    assert severities(drifted(Stack(daemon, f"{stack}/b"))["findings"]) == ["high", "medium", "low"]
    glob = f"{stack}/*"
    with Client(daemon.url, daemon.token) as client:
        paged = client.pages("/v1/findings", "findings", dict, {"stack": glob, "limit": 1})
        assert severities(paged) == ["high", "medium", "low", "low"]
        assert [it.severity for it in client.findings(glob, min_severity="medium")] == ["high", "medium"]
        assert [it.severity for it in client.stacks(glob)] == ["low", "high"]
    printed = [daemon.cli(command, "--stack", glob).stdout for command in ("findings", "status")]
    for text in (*printed, daemon.http.get("/ui/", params={"name": glob}).text.partition("Stacks, worst")[2]):
        assert text.index(f"{stack}/b") < text.index(f"{stack}/a")
    for form in ((), ("--markdown",)):
        text = daemon.cli("findings", "--stack", glob, "--min-severity", "high", *form).stdout
        assert (text.count("Severity: "), "Severity: high. Access is wider" in text) == (1, True)
    page = daemon.http.get(f"/ui/stacks/{stack}/b", params={"tab": "findings", "min_severity": "high"}).text
    assert ("acme_thing.c" in page, "acme_thing.b" in page) == (True, False)
    assert f'by_severity{{severity="high",stack="{stack}/b",status="open"}} 1' in daemon.http.get("/metrics").text
    refused = daemon.http.get("/v1/findings", params={"min_severity": "dire"})
    assert (refused.status_code, "min_severity" in refused.text) == (400, True)


@pytest.mark.parametrize(("name", "paged"), [("a", "warning"), ("b", "error"), ("c", "critical")])
def test_pagerduty_gets_the_worst_severity(wire, receiver, name, paged):
    subscribe(wire, receiver, format="pagerduty")
    drifted(wire, WANTED | {"a": FOUND["a"], name: FOUND[name]})
    assert receiver.wait(1)[0].json["payload"]["severity"] == paged


@pytest.mark.parametrize("kind", ["standard", "slack", "teams", "pagerduty"])
def test_an_alert_leads_with_the_worst_and_leaves_out_what_is_too_slight(wire, receiver, kind):
    subscribe(wire, receiver, format=kind, min_severity="medium")
    drifted(wire)
    text = receiver.wait(1)[0].body.decode().replace("\\", "")
    assert text.index("acme_thing.c") < text.index("acme_thing.b")
    assert ("acme_thing.a" in text, "Access is wider" in text) == (False, True)


def test_whoever_heard_of_a_finding_hears_its_end_although_it_has_become_slight(wire, receiver):
    hook = subscribe(wire, receiver, min_severity="high")
    drifted(wire, WANTED | {"c": FOUND["c"]})
    assert severities(wire.plan(WANTED | {"c": {"members": []}}, WANTED, stored=WANTED)["findings"]) == ["medium"]
    wire.plan(WANTED, WANTED)
    settled(wire.daemon, hook, 3)
    assert [it.json["type"] for it in receiver.messages] == ["drift.detected", "drift.changed", "drift.resolved"]


def test_becoming_high_is_news_and_ends_an_acceptance(wire):
    wanted = {"a": {"members": ["ann", "bob"]}}
    wire.apply(wire.plan({}, wanted))
    (first,) = wire.plan({"a": {"members": ["ann", "bob", ""]}}, wanted)["findings"]
    wire.daemon.post("/v1/accepts", json={"finding": first["id"], "reason": "known"})
    (then,) = wire.plan({"a": {"members": ["ann", "bob", "eve"]}}, wanted)["findings"]
    assert (first["severity"] != "high", then["severity"], then["status"]) == (True, "high", "open")
    assert wire.types("drift.*") == ["drift.detected", "drift.changed"]


def test_no_headline_says_only_converged_above_an_open_finding(wire, receiver):
    subscribe(wire, receiver, format="slack")
    wire.deploy(WANTED)
    silent = json.loads(plan(FOUND, FOUND, stored=FOUND | {"c": WANTED["c"]}))
    silent["configuration"] = json.loads(plan(WANTED, WANTED))["configuration"]
    assert wire.daemon.post("/v1/plans", json.dumps(silent), stack=wire.name, config="1")["verdict"] == "converged"
    pages = (wire.daemon.http.get(f"/ui/{it}").text for it in (f"stacks/{wire.name}", f"?name={wire.name}"))
    for text in (wire.daemon.cli("status", "--stack", wire.name).stdout, receiver.wait(1)[0].body.decode(), *pages):
        assert "converged, with 1 open finding" in text


def test_a_users_files_overrule_the_rows_and_filter_a_webhook(tmp_path, receiver):
    (tmp_path / "own.toml").write_text(OWN_FILE)
    hook = f'[[webhooks]]\nname = "ops"\nurl = "{receiver.url}"\nmin_severity = "medium"\n'
    daemon = Daemon(tmp_path, config=f'provider_files = ["own.toml"]\n{hook}').start()
    try:
        daemon.cli("test-provider-file", str(tmp_path / "own.toml"))
        rated = {
            it["address"]: (it["severity"], it["severity_reason"]) for it in drifted(Stack(daemon, "s"))["findings"]
        }
        assert rated["acme_thing.c"] == ("low", "These are a mailing list's.")
        assert [it["address"] for it in receiver.wait(1)[0].json["data"]["findings"]] == ["acme_thing.b"]
        (tmp_path / "own.toml").write_text(OWN_FILE.replace('"low" }', '"high" }'))
        failed = daemon.cli("test-provider-file", str(tmp_path / "own.toml"), check=False)
        assert "expected the severity high, but got low" in failed.stdout + failed.stderr
    finally:
        daemon.stop()
