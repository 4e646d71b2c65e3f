import json
import re

import msgspec
import pytest

from store.alerts.content import Alert
from store.alerts.formats import FORMATS
from store.alerts.formats.base import MAX_BODY_BYTES
from store.alerts.model import Destination, NewDestination, Target
from store.contract.alerts import WebhookMessage
from store.contract.findings import Finding
from tests.alerts.helpers import ROUTING_KEY, V1, drift, subscribe
from tests.support.daemon import eventually
from tests.support.files import send_case

BASE = "https://driftlog.example"
MARKUP = "<!channel> & [click](https://example.com) *bold* {{DATE(x)}}\n# \x1b[31m"


def body(kind, text, count, stack="prod/app"):
    finding = dict.fromkeys(("address", "path", "before", "after", "explanation", "fix", "location"), text)
    finding |= {"certainty": "likely", "rule": "a-rule", "severity": "high", "severity_reason": text, "returns": 0}
    finding |= {"cause": "changed-outside", "replaces": True, "trail": {"state": text}, "root": None}
    findings = [Finding(id=f"{number:016x}", stack=stack, status="open", **finding) for number in range(count)]
    alert = Alert("drift.detected", stack, "2030-01-01T00:00:00Z", {"verdict": "x"}, {"drift.detected": findings})
    destination = Destination("wh_" + "0" * 16, Target(NewDestination(routing_key=ROUTING_KEY), ""), 0, 0, None, 0)
    return FORMATS[kind].body(alert, destination, BASE)


@pytest.mark.parametrize(
    "text", ["short", "&" * 5000, "😀" * 5000, '"\\*' * 5000], ids=["short", "amp", "wide", "quotes"]
)
@pytest.mark.parametrize("kind", FORMATS)
def test_a_huge_alert_fits_and_counts_what_it_left_out(kind, text):
    made = body(kind, text, 300, "s" * 200)
    message, shown = json.loads(made), len(set(re.findall(rb"/ui/findings/(\w+)", made)))
    assert len(made) <= (512_000 if kind == "pagerduty" else MAX_BODY_BYTES)
    assert 0 < shown < 300
    assert re.search(rf'"omitted":{300 - shown}\b|"{300 - shown} more not shown', made.decode())
    if kind == "slack":
        texts = [it["text"]["text"] for it in message["blocks"] if "text" in it]
        assert len(message["blocks"]) <= 50 and len(texts[0]) <= 150 and max(map(len, texts)) <= 3000
        assert not re.search("&(?!amp;|lt;|gt;)", "".join(texts))
    if kind == "pagerduty":
        assert len(message["payload"]["summary"]) <= 1024 and len(message["dedup_key"]) <= 255


def test_other_peoples_text_is_not_markup():
    slack = json.loads(body("slack", MARKUP, 1))
    assert "<!channel>" not in str(slack) and "\\x1b" not in str(slack)
    assert {it["text"]["type"] for it in slack["blocks"] if "click" in str(it)} == {"plain_text"}
    card = json.loads(body("teams", MARKUP, 1))["attachments"][0]["content"]
    quoting = [it["text"] for it in card["body"] if "click" in it["text"]]
    assert quoting and not re.search(r"[\[\]<>*{}#\n]", re.sub(r"\\.", "", "".join(quoting)))


@pytest.mark.sqlite_only
@pytest.mark.parametrize("kind", FORMATS)
def test_a_real_plan_leads_with_its_root_cause_and_its_fix(wire, receiver, kind):
    subscribe(wire, receiver, format=kind, stacks=[f"{wire.name}/*"])
    plans = [reply for _, _, reply in send_case(wire.daemon, "late-computed", wire.name) if reply.get("findings")]
    [root] = [it for it in plans[0]["findings"] if it["root"] is None]
    text = receiver.wait(1)[0].body.decode().replace("\\", "")
    assert re.findall(r"/ui/findings/(\w+)", text)[0] == root["id"]
    assert max(re.findall(r"[A-Za-z ]+", root["fix"]), key=len) in text


def test_the_messages_from_detected_to_resolved_fit_the_contract(wire, receiver):
    subscribe(wire, receiver, types=["*"])
    drift(wire)
    wire.plan(V1, V1)
    eventually(lambda: any(b'"type":"drift.resolved"' in it.body for it in receiver.messages))

    messages = [msgspec.json.decode(it.body, type=WebhookMessage) for it in receiver.messages]
    found = {it.type: finding for it in messages for finding in it.data.get("findings", ())}
    assert {"plan.recorded", "apply.recorded"} < {it.type for it in messages}
    assert [found[kind].returns for kind in ("plan.judged", "drift.detected")] == [msgspec.UNSET, 0]
    assert found["drift.resolved"].resolution and found["drift.resolved"].link.endswith(found["drift.detected"].id)
