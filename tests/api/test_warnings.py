import pytest

from store.cli.findings.markdown import MAX_LENGTH, findings_markdown
from store.contract.findings import Finding, Judgement
from store.pipeline.safeguard import Convergence
from store.pipeline.uploads.recorder import Intent

pytestmark = pytest.mark.sqlite_only


def finding(name, **fields):
    return Finding(id=name, stack="s", address=name, path="p", cause="late-computed", status="open", **fields)


def test_only_the_value_that_never_converged_is_warned_of(wire):
    remote, wanted = {"a": {"zone": "westeurope"}}, {"a": {"zone": "West Europe"}}
    wire.apply(wire.plan({}, wanted))
    wire.plan(remote, wanted)
    (warning,) = wire.plan(remote, wanted | {"b": {}}, config="2", speculative=True)["warnings"]
    assert (warning["address"], warning["path"], "normalization" in warning["message"]) == (
        "acme_thing.a",
        "zone",
        True,
    )
    assert wire.plan(remote, {"a": {"zone": "northeurope"}}, config="3")["warnings"] == []


def test_converging_stops_on_a_repeated_diff_and_at_its_count():
    class First:
        intent = Intent(None, "normal")

    def replan(name):
        found = [finding(name, apply_again_helps=True)]
        return Judgement(id="", position=1, empty=False, verdict="not-converged", findings=found)

    rounds = Convergence(First(), 2)
    objections = [rounds.objection(replan(name)) for name in "abac"]
    assert objections == [None, None, "the same changes came back.", "--converge 2 is used up."]


def test_markdown_keeps_text_as_text_and_counts_what_it_cuts():
    hostile = finding('a["`@all`"]', before="```\n# x", explanation="see <img src=x> @team\n# [a](b)")
    text = findings_markdown([hostile], "s")
    assert '`` a["`@all`"].p ``' in text
    assert '````diff\n- "```\\n# x"' in text
    assert "see `<img` `src=x>` `@team` `#` `[a](b)`" in text
    long = findings_markdown([finding(str(number), explanation="word " * 200) for number in range(100)], "s")
    assert len(long) < MAX_LENGTH + 200
    assert f"{100 - long.count('####')} more findings did not fit" in long
