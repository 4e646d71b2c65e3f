"""The edits that a provider file asks for reach the finding as data, and its advice stays the words."""

import pytest

from store.errors import DriftlogError
from store.values.model import ABSENT
from tests.drift.histories import THING, created, later, only, said
from tests.drift.test_rules import knowing, taken_out_of_the_state

LIMITED = 'overridden = "It is cut."\nadvice = "Do this."\n'


def prescribing(remedies, found="ab", wanted="abc"):
    return only(created({"v": found, "n": 10}, {"v": wanted, "n": 10}, **knowing(f"{LIMITED}remedies = [{remedies}]")))


@pytest.mark.parametrize(
    ("remedy", "expected"),
    [
        ('{ action = "set" }', ("set", THING, "v", "ab", "")),
        ('{ action = "set", path = "m", value = 0.25, times = "n" }', ("set", THING, "m", 2, "")),
        ('{ action = "set", path = "on", value = false, in_provider = true }', ("set", "provider.x", "on", False, "")),
        ('{ action = "unset", on = "x_*" }', ("unset", THING, "v", ABSENT, "")),
        ('{ action = "move", target = "w" }', ("move", THING, "v", ABSENT, "w")),
    ],
)
def test_a_prescribed_edit_comes_before_ignoring(remedy, expected):
    found = prescribing(f'{{ action = "ignore" }}, {remedy}')
    first, last = found.remedies
    assert (first.action, first.address, first.path, first.value, first.target) == expected
    assert (first.prescribed, last.action, last.prescribed) == (True, "ignore", True)
    assert said(found).endswith("Do this.")


@pytest.mark.parametrize("limit", ['on = "y_*"', 'causes = ["normalization"]'])
def test_an_edit_for_something_else_leaves_only_the_advice(limit):
    assert [it.action for it in prescribing(f'{{ action = "unset", {limit} }}').remedies] == ["manual"]


def test_blocks_are_not_taken_out_for_one_of_their_arguments():
    found = prescribing('{ action = "unset" }', [{"size": 0}], [{"size": 5}, {"size": 6}])
    assert [it.action for it in found.remedies] == ["manual"]


def test_advice_that_only_mentions_ignoring_does_not_prescribe_it():
    known = knowing('cause = "changed-outside"\nreason = "It is so."\nadvice = "Perhaps use `ignore_changes`."')
    remedies = only(later({"v": "b"}, {"v": "a"}, **known)).remedies
    assert [(it.action, it.prescribed) for it in remedies] == [("manual", False), ("set", False), ("ignore", False)]


@pytest.mark.parametrize(
    ("remedy", "reason"),
    [
        ('action = "move"', "takes a `target`"),
        ('action = "unset", value = 1', "takes a `value`"),
        ('action = "set", path = "w"', "needs a `value`"),
        ('action = "ignore", in_provider = true', "has to set a `path`"),
    ],
)
def test_a_remedy_that_cannot_be_written_is_refused(remedy, reason):
    with pytest.raises(DriftlogError, match=reason):
        prescribing(f"{{ {remedy} }}")


def test_what_left_the_state_is_imported_by_the_id_that_it_had():
    first = only(taken_out_of_the_state()).remedies[0]
    assert (first.action, first.address, first.value, first.adopts) == ("import", THING, "t-1", True)
