"""What differs is always in view."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from store.web.pages.line_diff import MAX_LINES, compare
from tests.support.files import state

POLICY = {"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "s3:GetObject"}]}
SCRIPT = "".join(f"echo step {number}\n" for number in range(60))


def changed(admin, name):
    row = admin.page.locator(".attributes > div", has=admin.page.get_by_text(name, exact=True))
    return [" ".join(it.split()) for it in row.locator(".diff > div, .note").all_inner_texts()]


def test_each_kind_of_difference_comes_into_view(admin, app):
    long = "word " * 6000
    before = {"policy": json.dumps(POLICY), "long": f"{long}old", "script": SCRIPT, "note": ""}
    after = {"policy": json.dumps(POLICY, indent=1), "long": f"{long}new", "note": None}
    app.run(state(1, {"a": before}), state(2, {"a": after | {"script": SCRIPT.replace("step 30", "step thirty")}}))
    shown = admin.open(f"diff?stack={app.name}")
    assert changed(admin, "policy")[-1] == "Only white space differs."
    assert [(len(it) < 300, it[-4:]) for it in changed(admin, "long")] == [(True, 'old"'), (True, 'new"')]
    assert changed(admin, "script") == [
        "⋯ 29 equal lines",
        *(
            "echo step 28",
            "echo step 29",
            "\N{MINUS SIGN} echo step 30",
            "+ echo step thirty",
            "echo step 31",
            "echo step 32",
        ),
        "⋯ 28 equal lines",
    ]
    assert (changed(admin, "note"), "1 more attribute only went between null and empty" in shown) == ([], True)


def test_replaced_moved_tainted_created_and_removed_are_said_with_their_values(admin, app):
    before = {"swapped": {"id": "i-1"}, "here": {"id": "i-2"}, "broken": {}, "gone": {"size": 77}}
    after = {"swapped": {"id": "i-3"}, "there": {"id": "i-2"}, "broken": {}, "fresh": {"zone": "north"}}
    second = json.loads(state(2, after))
    second["resources"][2]["instances"][0]["status"] = "tainted"
    app.run(state(1, before), json.dumps(second).encode())
    admin.open(f"diff?stack={app.name}")
    shown = admin.texts("section.change")
    for start, words in (
        ("± replaced acme_thing.swapped", "i-3"),
        ("→ moved acme_thing.there", "from acme_thing.here"),
        ("", "acme_thing.broken ! tainted"),
        ("✕ removed acme_thing.gone", "size 77"),
        ("+ created acme_thing.fresh", 'zone "north"'),
    ):
        assert [it for it in shown if it.startswith(start) and words in it], shown


def test_only_the_differing_part_is_marked():
    old, new = compare("t3.large", "t3.small").lines
    assert (old.runs, new.runs[1]) == ([('"t3.', False), ("large", True), ('"', False)], ("small", True))


def test_a_blank_is_not_marked_beside_a_real_change():
    rule = {"cidr_blocks": ["10.0.0.0/8"], "description": "", "protocol": "tcp", "port": 22}
    lines = compare(rule, rule | {"description": None, "port": 23}).lines
    assert [text for line in lines for text, differs in line.runs if differs] == ["22", "23"]


@pytest.mark.parametrize("count", [10, 50_000])
def test_a_long_removal_does_not_push_the_addition_out(count):
    lines = compare([f"old {it}" for it in range(count)], [f"new {it}" for it in range(count)]).lines
    assert ({"old", "new"} <= {it.kind for it in lines}, len(lines) <= MAX_LINES + 1) == (True, True)


TEXTS = st.text(' \n\r\tab"{}:1', max_size=60)
VALUES = st.recursive(st.none() | TEXTS | st.integers(2, 4), lambda it: st.lists(it) | st.dictionaries(TEXTS, it))


@given(VALUES, VALUES)
def test_two_values_that_differ_never_read_the_same(before, after):
    assert any(it.kind in ("old", "new") for it in compare(before, after).lines) == (before != after)
