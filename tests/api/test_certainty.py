"""How sure a finding is and what to do about it, on every surface that shows a finding."""

import html
import json

import pytest

from store.alerts.formats import FORMATS
from store.client import Client, Remedy
from tests.alerts.helpers import subscribe
from tests.support.files import send_case

pytestmark = pytest.mark.sqlite_only

GUESS = "probably normalization"


def respelt(wire, remote, wanted, **options):
    wire.apply(wire.plan({}, {"a": wanted}, **options))
    (finding,) = wire.plan({"a": remote}, {"a": wanted}, **options)["findings"]
    return finding


def guessed(wire):
    return respelt(wire, {"location": "westeurope"}, {"location": "West Europe"})


def texts(wire, finding):
    daemon = wire.daemon
    pages = (f"findings/{finding['id']}", f"stacks/{wire.name}", f"problems?name={wire.name}")
    return [
        *(daemon.cli("findings", "--stack", wire.name, *form).stdout for form in ((), ("--markdown",))),
        daemon.get(f"/v1/findings/{finding['id']}/report")["markdown"],
        *(html.unescape(daemon.http.get(f"/ui/{page}").text) for page in pages),
    ]


def test_a_guess_reads_as_one_wherever_its_cause_is_shown(wire):
    finding = guessed(wire)
    assert (finding["cause"], finding["certainty"]) == ("normalization", "likely")
    *with_rule, stack, problems = texts(wire, finding)
    assert [text for text in with_rule if GUESS not in text or f"Rule: {finding['rule']}" not in text] == []
    assert (GUESS in stack, GUESS in problems) == (True, True)


def test_what_the_history_shows_is_stated(wire):
    wanted = {"a": {"size": 1}}
    wire.deploy(wanted)
    (finding,) = wire.plan({"a": {"size": 9}}, wanted, stored=wanted)["findings"]
    assert (finding["cause"], finding["certainty"]) == ("changed-outside", "shown")
    assert [text for text in texts(wire, finding) if "changed-outside" not in text or "probably" in text] == []


@pytest.mark.parametrize("kind", FORMATS)
def test_an_alert_says_that_it_is_a_guess(wire, receiver, kind):
    subscribe(wire, receiver, format=kind)
    finding = guessed(wire)
    text = receiver.wait(1)[0].body.decode().replace("\\", "")
    assert ('"certainty":"likely"' if kind == "standard" else GUESS) in text
    assert finding["rule"] in text


def test_programs_get_the_same_data_from_the_feed_the_client_and_the_command(wire):
    finding, daemon = guessed(wire), wire.daemon
    edit = {"action": "set", "address": "acme_thing.a", "path": "location", "value": "westeurope"}
    assert finding["remedies"][0].items() >= edit.items()
    (fed,) = daemon.events(wire.name, "drift.detected")[0]["data"]["findings"]
    (printed,) = json.loads(daemon.cli("findings", "--stack", wire.name, "--json").stdout)["findings"]
    for name in ("certainty", "rule", "remedies"):
        assert fed[name] == printed[name] == finding[name]
    with Client(daemon.url, daemon.token) as client:
        (typed,) = client.findings(wire.name)
    assert (typed.certainty, typed.rule) == ("likely", finding["rule"])
    assert typed.remedies[0] == Remedy(**finding["remedies"][0])


def test_a_remedy_is_hidden_once_another_form_of_its_value_turns_out_to_be_secret(wire):
    guessed(wire)
    wire.plan({}, {"b": {"password": "West Europe"}}, sensitive=["password"], speculative=True)
    (finding,) = wire.get("findings")
    assert finding["remedies"][0]["value"] == finding["before"]
    assert "westeurope" not in json.dumps(finding)


def test_a_remedy_does_not_name_an_owner_that_the_token_may_not_see(daemon, stack):
    list(send_case(daemon, "aws-two-stacks", stack))
    assert daemon.findings(f"{stack}/a")[0]["remedies"]
    reader = daemon.client(daemon.new_token("read", stacks=[f"{stack}/a"]))
    assert {len(it["remedies"]) for it in reader.get("/v1/findings").json()["findings"]} == {0}


def test_the_keys_inside_a_secret_are_named_only_to_one_who_may_read_the_state(wire, receiver):
    subscribe(wire, receiver, types=["drift.*", "plan.judged"])
    was, now = ({"a": {"data": json.dumps({"user": "app", "signing_pin": pin})}} for pin in ("first-pin", "other-pin"))
    wire.deploy(was, sensitive=["data"])
    (finding,) = wire.plan(now, was, stored=was, sensitive=["data"])["findings"]

    def read(path, *scopes):
        return wire.daemon.client(wire.daemon.new_token(*scopes)).get(path).text

    one, feed = f"/v1/findings/{finding['id']}", f"/v1/events?stack={wire.name}"
    for path in (one, feed, f"/ui/findings/{finding['id']}"):
        assert "differ at signing_pin." in read(path, "read", "state:read")
        assert "signing_pin" not in read(path, "read")
    alerts = [message.body.decode() for message in receiver.wait(4)]
    assert sum(finding["id"] in it for it in alerts) == 2
    assert "signing_pin" not in "".join([*alerts, read(f"{one}/report", "admin")])
