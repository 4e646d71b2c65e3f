from decimal import Decimal

from hypothesis import given
from hypothesis import strategies as st

from store.values.codec import pack_value, unpack_value
from store.values.diff import diff
from store.values.equality import same
from store.values.model import ABSENT, UNKNOWN, Sensitive, SetValue, bare, mark, unmarked, walk
from store.values.pairing import could_become
from store.values.paths import Key, parse_path, render_path, value_at
from store.values.redaction import Redactor, display
from store.values.secrets import SecretMatcher
from store.values.text import Quote
from tests.values.strategies import known_values, quick, values

SECRET = "made-up-secret"


def rebuilt(value, leaf=lambda it: it, order=list):
    if isinstance(value, Sensitive):
        return Sensitive(rebuilt(value.value, leaf, order))
    if isinstance(value, dict):
        return {name: rebuilt(member, leaf, order) for name, member in value.items()}
    if isinstance(value, list):
        members = [rebuilt(member, leaf, order) for member in value]
        return SetValue(order(members)) if isinstance(value, SetValue) else members
    return leaf(value)


@quick
@given(values)
def test_marks_and_the_order_of_sets_make_no_difference(value):
    other = unmarked(rebuilt(value, order=reversed))
    assert same(value, other)
    assert diff(value, other) == []


def test_values_that_python_confuses_are_distinct():
    distinct = [
        None,
        ABSENT,
        UNKNOWN,
        False,
        0,
        "",
        "0",
        True,
        1,
        "?",
        "absent",
        [],
        {},
        Decimal("1." + "0" * 40 + "1"),
    ]
    for at, left in enumerate(distinct):
        assert [bool(diff({"a": left}, {"a": right})) for right in distinct] == [n != at for n in range(len(distinct))]
    assert same(100, Decimal("1.00e2"))


@quick
@given(values, values)
def test_each_difference_is_real_and_lies_at_its_path(before, after):
    found = diff({"v": before}, {"v": after})
    assert found or same(before, after) or isinstance(before, SetValue) != isinstance(after, SetValue)
    assert [it.path for it in found] == [it.path for it in diff({"v": after}, {"v": before})]
    for it in found:
        assert not same(it.before, it.after)
        assert same(value_at({"v": before}, it.path), it.before)
        assert same(value_at({"v": after}, it.path), it.after)


@quick
@given(values, values)
def test_a_mark_on_one_side_covers_both_and_ends_the_path(before, after):
    found = diff({"v": Sensitive(before)}, {"v": after})
    assert [it.path for it in found] == ([] if same(before, after) else [("v",)])
    for it in found:
        assert it.after is None or isinstance(it.after, Sensitive)


@quick
@given(known_values, st.randoms(use_true_random=False))
def test_a_value_resolves_any_of_its_unknown_forms(value, random):
    planned = rebuilt(value, lambda it: UNKNOWN if random.random() < 0.3 else it, reversed)
    assert could_become(planned, value)
    assert not could_become({"v": planned, "w": 1}, {"v": value, "w": 2})


@quick
@given(values)
def test_msgpack_keeps_every_type_and_digit(value):
    back = unpack_value(pack_value(value))
    assert back == value
    assert [type(part) for part in walk(back)] == [type(part) for part in walk(value)]


@quick
@given(st.lists(st.sampled_from(["a", "b_c"]) | st.integers(0, 99) | st.text().map(Key), max_size=4))
def test_a_rendered_path_reads_back(steps):
    assert parse_path(render_path(tuple(steps))) == tuple(steps)


@quick
@given(values)
def test_nothing_under_a_mark_is_shown(value):
    planted = rebuilt(value, lambda _: mark(SECRET))
    redactor = Redactor(b"key", SecretMatcher())
    assert SECRET not in f"{redactor.value(planted)} {redactor.text((Quote(planted),))}"


@quick
@given(values, st.text(max_size=3))
def test_a_copy_of_a_secret_is_hidden_in_values_and_keys(value, around):
    copy = f"{around}{SECRET}{around}"
    planted = {copy: rebuilt(bare(value), lambda _: copy)}
    shown = Redactor(b"key", SecretMatcher([SECRET])).value(planted)
    assert SECRET not in f"{shown} {display(shown)}"


@quick
@given(known_values, known_values)
def test_fingerprints_differ_exactly_when_the_values_do(left, right):
    redactor = Redactor(b"key", SecretMatcher())
    assert (redactor.value(Sensitive(left)) == redactor.value(Sensitive(right))) == same(left, right)


def test_an_impossible_index_or_character_does_not_stop_the_parse():
    assert parse_path(f"a[{'9' * 5000}].b") == ("a", "b")
    assert parse_path(r'a["\Uffffffff\U0010ffff"]') == ("a", Key("\\Uffffffff\U0010ffff"))
