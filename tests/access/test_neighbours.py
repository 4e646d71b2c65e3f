"""Whichever rule blames another stack, nothing names it to a token or a destination that is not for it."""

import json
from pathlib import Path

import pytest

import store.drift
from store.drift.showing import shown_values
from store.service.stored.finding_details import unpacked_detail
from store.values.codec import pack_value
from store.values.redaction import ELSEWHERE, Redactor
from store.values.secrets import SecretMatcher
from store.values.text import ForeignName
from store.web.app import ROUTES
from tests.drift.histories import entry, plan_json, steady

pytestmark = pytest.mark.sqlite_only

# It is in the other stack's name, in its resource's name, and in a value that only that resource has.
CANARY = "theirs0nly"
RULE, OTHER_RULE = {"port": 443, "cidr": "10.0.0.0/8"}, {"port": 9100, "cidr": "10.9.0.0/24"}
GROUP = {"id": "@", "rule": [RULE]}
CHILD = {"id": "r-@", "group_id": "@", **OTHER_RULE}
POLICY = "arn:aws:iam::aws:policy/@"
# For each rule: our type, what we want and what is found; their type, and their resource before and after their apply.
FIGHTS = {
    "same-object": ("x_log", {"id": "@", "days": 30}, {"id": "@", "days": 7}, "x_log", None, {"id": "@", "days": 7}),
    "shared-part": ("x_group", GROUP, GROUP | {"rule": [RULE, OTHER_RULE]}, "x_group_rule", None, CHILD),
    "same-target": (
        "x_grant",
        {"id": "g-@", "name": "@", "privileges": ["SELECT"]},
        {"id": "g-@", "name": "@", "privileges": ["INSERT"]},
        "x_grant",
        None,
        {"id": "h-@", "name": "@", "privileges": ["INSERT"]},
    ),
    "documented-attachment": (
        "aws_iam_role",
        {"id": "@", "name": "@", "managed_policy_arns": []},
        {"id": "@", "name": "@", "managed_policy_arns": [POLICY]},
        "aws_iam_role_policy_attachment",
        None,
        {"id": "a-@", "role": "@", "policy_arn": POLICY},
    ),
    "documented-conflict": (
        "aws_s3_bucket_policy",
        {"id": "@", "bucket": "@", "policy": "one"},
        {"id": "@", "bucket": "@", "policy": "two"},
        "aws_s3_bucket_policy",
        None,
        {"id": "@", "bucket": "@", "policy": "two"},
    ),
    "undone-by-owner, by an update": (
        "x_group_rule",
        CHILD,
        None,
        "x_group",
        GROUP | {"rule": [RULE, OTHER_RULE]},
        GROUP,
    ),
    "undone-by-owner, by a create": ("x_group_rule", CHILD, None, "x_group", None, GROUP),
}


def fight(daemon, ours, theirs, kind, wanted, found, their_kind, before, after):
    """Both stacks apply. Returns our next plan."""

    def apply(stack, change):
        planned = daemon.post("/v1/plans", plan_json(change), stack=stack, config="1")
        daemon.post("/v1/applies", stack=stack, status="succeeded", plan=planned["id"])

    address, after = f"{kind}.this", after | {"note": CANARY}
    apply(ours, entry(address, None, wanted))
    daemon.post("/v1/plans", plan_json(steady(address, wanted)), stack=ours, config="1")
    apply(theirs, entry(f"{their_kind}.{CANARY}", before and before | {"note": CANARY}, after))
    resource = {"mode": "managed", "type": their_kind, "name": CANARY, "provider": 'provider["x"]'}
    state = {"version": 4, "terraform_version": "1.15.5", "serial": 1, "lineage": "l", "outputs": {}}
    state["resources"] = [resource | {"instances": [{"schema_version": 0, "attributes": after}]}]
    daemon.post("/v1/states", json.dumps(state, indent=2).encode(), stack=theirs)
    return plan_json(entry(address, found, wanted), drift=[entry(address, wanted, found)])


def everything_shown(client, stack, reply):
    (finding,) = reply["findings"]
    lists = [it.path for it in ROUTES if it.method == "GET" and "{" not in it.path and "stream" not in it.path]
    shown = {path: client.get(path).text + client.get(path, params={"stack": stack}).text for path in lists}
    pages = ("", "problems", "events", "search?q=this", f"findings/{finding['id']}", f"stacks/{stack}")
    for path in (
        f"/v1/findings/{finding['id']}",
        f"/v1/findings/{finding['id']}/report",
        f"/v1/plans/{reply['id']}?stack={stack}",
        *(f"/ui/{page}" for page in pages),
    ):
        shown[path] = client.get(path).raise_for_status().text
    return shown | {"upload": json.dumps(reply)}


@pytest.mark.parametrize("rule", FIGHTS)
def test_the_other_stack_is_named_only_to_its_readers(daemon, stack, receiver, rule):
    theirs = f"{stack}-{CANARY}"
    hooks = {form: (form, [stack]) for form in ("standard", "slack", "teams")} | {"both": ("standard", [f"{stack}*"])}
    for path, (form, stacks) in hooks.items():
        hook = {"url": f"{receiver.url}/{path}", "format": form, "stacks": stacks, "types": ["drift.detected"]}
        daemon.post("/v1/webhooks", json=hook)
    plan = fight(daemon, stack, theirs, *json.loads(json.dumps(FIGHTS[rule]).replace("@", stack.replace("/", "-"))))
    client = daemon.client(daemon.new_token("admin", stacks=[stack]))
    reply = client.post("/v1/plans", content=plan, params={"stack": stack, "config": "1"}).json()

    (whole,) = daemon.findings(stack)
    name = f"{theirs}:{FIGHTS[rule][3]}.{CANARY}"
    assert (whole["rule"], whole["source"]) == (rule.partition(",")[0], name)
    assert name in whole["explanation"]
    shown = everything_shown(client, stack, reply)
    assert [path for path, text in shown.items() if CANARY in text] == []
    assert all(ELSEWHERE in shown[path] for path in ("upload", "/v1/events", "/v1/findings"))
    told = [(CANARY.encode() in it.body, b"you may not read" in it.body) for it in receiver.wait(len(hooks))]
    assert sorted(told) == [(False, True)] * 3 + [(True, False)]


def test_a_rule_cannot_put_a_foreign_name_into_a_string():
    name = ForeignName(CANARY, f"x_thing.{CANARY}")
    for word in (str, "{}".format, lambda it: "".join([it])):
        with pytest.raises(TypeError):
            word(name)
    assert CANARY not in repr(name)
    sources = Path(store.drift.__file__).parent.rglob("*.py")
    assert [it.name for it in sources if ".reveal()" in it.read_text()] == ["transitions.py"]


@pytest.mark.parametrize(
    ("written", "hidden"),
    [('team/net:x_vpc.main["a:b"]', ELSEWHERE), ('x_vpc.main["a:b"]', 'x_vpc.main["a:b"]')],
)
def test_a_name_that_the_first_release_stored_as_plain_words_is_hidden_too(written, hidden):
    said = ". They differ only in which name of {} they use."
    stored = {"before": "a", "after": "b", "explanation": [said.format(written)], "fix": [], "trail": {}, "route": []}
    detail = unpacked_detail(pack_value(stored))
    for sees, name in ((lambda stack: False, hidden), (lambda stack: stack == "team/net", written)):
        shown = shown_values(detail, Redactor(b"key", SecretMatcher(), sees), may_read_state=True)
        assert shown["explanation"] == said.format(name)
