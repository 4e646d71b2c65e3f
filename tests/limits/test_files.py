"""Files that are too large, too deep or too many in some part. The backend stores them all the same."""

import gzip
import json

import pytest

from store.drift.evidence import Evidence
from store.errors import TooLargeError, UnreadableError
from store.service.access import Principal
from store.service.states import backend
from store.terraform import plan_secrets, stream
from store.terraform.plan import Plan, read_plan
from store.terraform.schema import Schemas
from store.terraform.state import split_state, with_header
from store.values.codec import MAX_ELEMENTS, holds_more, parse_value
from tests.drift.histories import findings
from tests.support.files import Stack, plan, state

HOLE = "hole"
PLAN = b'{"format_version":"1.2","planned_values":{},%b}'
STATE = b'{"version":4,"serial":1,"resources":[{"type":"a","name":"b","instances":[%b]}]}'
SCHEMA = b'{"format_version":"1.0","provider_schemas":{"p":{"resource_schemas":{"r":%b}}}}'


def send(daemon, route, body, stack):
    return daemon.http.post(f"/v1/{route}", content=body, params={"stack": stack})


def filled(body, text):
    return body.replace(json.dumps(HOLE).encode(), text)


def nested(opening, closing, depth, inmost=b"{}"):
    return opening * depth + inmost + closing * depth


def assert_stored_and_served(daemon, stack, body):
    wire = Stack(daemon, stack)
    assert wire.write(body).status_code == 200
    assert wire.read().content == body
    for name in ("resources", "outputs", "versions"):
        wire.get(name)


def test_a_gzip_bomb_is_refused_at_the_default_limit(capped, stack):
    reply = send(capped, "plans", gzip.compress(b" " * 2**22) * 1024, stack)
    assert (reply.status_code, reply.json()["detail"]) == (413, "the body is larger than the limit of 512 MB")


@pytest.mark.parametrize(
    ("route", "shape", "element"),
    [
        ("states", STATE, b"{},"),
        ("plans", PLAN % b'"prior_state":{"values":{"root_module":{"child_modules":[%b]}}}', b"{},"),
        ("schemas", SCHEMA % b'{"attributes":{"a":{"type":[%b]}}}', b"[],"),
        ("sources", b'{"modules":{},"folders":{},"unread":[%b]}', b'"",'),
        ("applies", b"%b", b"{}\n\n\n"),
    ],
    ids=lambda it: it if isinstance(it, str) else "",
)
def test_millions_of_tiny_elements_are_refused(capped, stack, route, shape, element):
    reply = send(capped, route, shape % (element * 7_000_000 + b"{}"), stack)
    assert reply.status_code == 413 and "limit" in reply.json()["detail"]


@pytest.mark.parametrize("instances", [1_000_001, 3_000_000])
def test_the_backend_keeps_a_state_of_too_many_instances(capped, stack, instances):
    assert_stored_and_served(capped, stack, STATE % b",".join([b"{}"] * instances))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (nested(b"[", b"]", 150), "limit of 100 levels"),
        (nested(b'{"a":', b"}", 900), "nested"),
        (nested(b"[", b"]", 200_000), "nested"),
        (b"9" * 100_000, "limit of 4300 characters"),
        (b"0." + b"9" * 100_000, "limit of 4300 characters"),
        (b"[" + b"[[[[[[]]]]]]," * 300_000 + b"0]", "limit of 2,000,000 elements"),
        (b"1e999999999", None),
    ],
    ids=["deep", "deeper", "deepest", "integer", "fraction", "wide", "exponent"],
)
def test_an_extreme_value(capped, stack, text, cause):
    reply = send(capped, "plans", filled(plan({"a": {"v": 1}}, {"a": {"v": HOLE}}, sensitive=["v"]), text), stack)
    assert reply.status_code == (422 if cause else 201) and (cause or "pending") in reply.text
    body = state(1, {"a": {"v": HOLE}}, outputs={"o": {"value": HOLE}}, sensitive=["v"])
    assert_stored_and_served(capped, stack, filled(body, text))


@pytest.mark.parametrize("depth", [60, 240, 480, 960, 100_000])
def test_nesting_in_any_part_is_taken_or_refused_but_never_a_fault(capped, stack, depth):
    modules, lists = nested(b'{"child_modules":[', b"]}", depth), nested(b"[", b"]", depth, b"true")
    calls = nested(b'{"module_calls":{"m":{"module":', b"}}}", depth)
    masks = (b"after_unknown", b"before_sensitive", b"replace_paths", b"importing")
    change = PLAN % b'"resource_changes":[{"address":"a.b","change":{"actions":["update"],"%b":%b}}]'
    files = [
        *(("plans", change % (mask, lists)) for mask in masks),
        ("plans", PLAN % (b'"prior_state":{"values":{"root_module":%b}}' % modules)),
        ("plans", PLAN % (b'"configuration":{"root_module":%b}' % calls)),
        ("plans", PLAN % (b'"variables":{"v":{"value":%b}}' % lists)),
        ("states", b'{"format_version":"1.0","values":{"root_module":%b}}' % modules),
        ("states", STATE % (b'{"sensitive_attributes":%b}' % lists)),
        ("schemas", SCHEMA % nested(b'{"block_types":{"b":', b"}}", depth)),
        ("schemas", SCHEMA % (b'{"attributes":{"a":{"type":%b}}}' % nested(b'["list",', b"]", depth))),
        ("sources", b'{"modules":{},"folders":{"":{"a.b":%b}}}' % nested(b'{"members":{"m":', b"}}", depth)),
        ("applies", b'{"@level":"info","hook":{"other":%b}}' % lists),
    ]
    for route, body in files:
        assert send(capped, route, body, stack).status_code in (201, 422), body[:100]
    assert Stack(capped, stack).plan({}, {"a": {}})["changes"] == {"create": 1}


@pytest.mark.parametrize("time", ["0001-01-01T00:00:00+23:59", "9999-12-31T23:59:59-23:59"])
def test_a_time_at_the_end_of_the_calendar_is_left_out(time):
    assert read_plan(plan({}, {}, timestamp=time)).timestamp is None
    line = json.dumps({"@level": "info", "@timestamp": time, "changes": {"operation": "apply"}})
    assert stream.read_apply(line.encode()).started is None


def test_signs_inside_strings_are_not_elements():
    text = json.dumps(["\\", '",[{' * MAX_ELEMENTS, "\\"]).encode()
    assert len(parse_value(text)) == 3
    assert holds_more(text, b",", 1) and not holds_more(text, b",", 2)


def test_a_schema_has_the_depth_limit_of_a_value():
    with pytest.raises(UnreadableError, match="100 levels"):
        Schemas.read(SCHEMA % nested(b'{"block_types":{"b":', b"}}", 101))


def test_too_many_messages(monkeypatch):
    monkeypatch.setattr(stream, "MAX_MESSAGES", 2)
    with pytest.raises(TooLargeError, match="2 messages"):
        stream.read_apply(b"{}\n" * 3)


@pytest.mark.sqlite_only
def test_too_many_secrets_refuse_a_plan_and_make_a_state_opaque(store, monkeypatch):
    monkeypatch.setattr(plan_secrets, "MAX_SECRETS", 1)
    things = {"a": {"v": "first secret"}, "b": {"v": "second secret"}}
    with pytest.raises(TooLargeError, match="1 secrets"):
        plan_secrets.plan_secrets(read_plan(plan({}, things, sensitive=["v"])), Schemas())
    body = state(1, things, sensitive=["v"])
    backend.write_state(store, Principal("test", frozenset(), ("*",)), "app", body, None)
    manifest = store.manifests.load(store.stack("app").state.manifest)
    assert store.manifests.file(manifest) == body and not manifest.entries


def test_a_switch_that_was_a_list_is_drift():
    refreshed, stored = {"a": {"enabled": True}}, {"a": {"enabled": [1]}}
    configuration = json.loads(plan(stored, stored))["configuration"]
    drifted = read_plan(plan(refreshed, refreshed, stored=stored, configuration=configuration))
    assert [it.path for it in findings(Evidence(drifted, previous=Plan()))] == ["enabled"]


def test_a_state_with_an_escaped_key_can_be_rolled_back():
    again = split_state(with_header(b'{"\\u0076ersion":4,"serial":1,"lineage":"a"}', 7, "b"))
    assert (again.form, again.serial, again.lineage) == ("state", 7, "b")
