"""What a comparison answers, and what it says that the answer rests on."""

from typing import get_args

import pytest

from store.drift.equivalence.compare import compare
from store.drift.equivalence.comparers import COMPARERS
from store.drift.equivalence.traits import AttributeTraits
from store.drift.providers.entries import Comparer, read_provider_file
from store.drift.providers.knowledge import Knowledge
from store.values.model import Sensitive, SetValue

KEY = "arn:aws:kms:eu-west-1:111122223333:key/"

# For each comparer: a remote value, a configured one that is the same, and one that differs.
BY_COMPARER = {
    "verbatim": ("1.0", None, "1"),
    "ordered": (["a", "b"], None, ["b", "a"]),
    "set": (["a", "b"], ["b", "a"], ["a"]),
    "caseless": ("/admin", "/Admin", "/users"),
    "location": ("PD_SSD", "pd-ssd", "pd-hdd"),
    "whitespace": ("a b", " a\n b ", "ab"),
    "trailing-newline": ("a", "a\r\n", "\na"),
    "trailing-slash": ("logs/", "logs", "/logs"),
    "number": ("0.50", "0.5", "5"),
    "flag": ("on", "true", "off"),
    "duration": ("1h0m0s", "3600", "2h"),
    "quantity": ("1Gi", "1024Mi", "1G"),
    "instant": ("2030-01-01T08:00:00Z", "2030-01-01T09:00:00+01:00", "2030-01-01T09:00:00Z"),
    "version": ("8.0.35", "8.0", "8.1"),
    "ip": ("203.0.113.7/32", "203.0.113.7", "203.0.113.7/31"),
    "protocol": ("6", "TCP", "udp"),
    "port-range": ("80-80", "80", "80-81"),
    "dns-name": ("\\052.example.com.", "*.Example.com", "a.example.com"),
    "txt-record": ('"ab" "cd"', "abcd", "ab cd"),
    "url": ("https://example.com/", "https://Example.com:443", "https://example.com/a"),
    "reference": ("teams/7/ops", "ops", ""),
    "image": ("docker.io/library/redis:latest", "redis", "redis:7"),
    "key-material": ("ssh-rsa AAAAB3", "ssh-rsa AAAAB3 ann\n", "ssh-rsa AAAAB4"),
    "base64": ("aGVsbG8=", "hello", ""),
    "comma-list": ("a,b", "b, a", "a,c"),
    "query": ("f(a,b)", "f( a, b );", "f(b,a)"),
    "json": ('{"a":1,"b":2}', '{"b": 2, "a": 1}', '{"a":1,"b":3}'),
    "yaml": ("a: [1]", "a:\n- 1\n", "a: [2]"),
    "xml": ('<a b="1"/>', "<a b='1'></a>", "<a/>"),
    "policy": ('{"Statement":{"Action":"a"}}', '{"Statement":[{"Action":["a"]}]}', '{"Statement":{"Action":"b"}}'),
    "empty-is-absent": ('{"a":[],"b":{"c":null}}', "{}", '{"a":[0]}'),
}


def compared(remote, wanted, *entries, name="setting", read_back=False):
    """Each entry is a path under the attribute, and its fact."""
    text = "".join(
        f'[[attribute]]\nmatch = "acme_thing.{name}{path}"\n{fact}\nexamples = [{{ expect = "no finding" }}]\n'
        for path, fact in entries
    )
    facts = Knowledge({"acme.toml": read_provider_file("acme.toml", text)}).about("acme_thing", {})
    return compare(remote, wanted, AttributeTraits((name,), "acme_thing", facts=facts, read_back=read_back))


def told(*given, **how):
    comparison = compared(*given, **how)
    assert (comparison.entry is not None) == (comparison.certainty == "known")
    return comparison.answer, comparison.certainty


def test_every_comparer_that_an_entry_can_name_exists_and_is_tested():
    assert set(get_args(Comparer)) == COMPARERS.keys() == BY_COMPARER.keys()


@pytest.mark.parametrize("read_back", [False, True])
@pytest.mark.parametrize("comparer", BY_COMPARER)
def test_a_named_comparer_tells_the_same_from_the_different(comparer, read_back):
    remote, same, other = BY_COMPARER[comparer]
    entry = ("", f'compare = "{comparer}"')
    if same is not None:
        assert told(remote, same, entry, name="password", read_back=read_back) == ("same", "known")
        assert compared(remote, same, entry).rules[-1] == COMPARERS[comparer].rule
    assert compared(remote, other, entry, read_back=read_back).answer == "different"


@pytest.mark.parametrize("read_back", [False, True])
@pytest.mark.parametrize(("remote", "wanted"), [(None, []), ("", None), (80, "80"), (SetValue("ab"), SetValue("ba"))])
def test_the_schema_and_the_sdk_overrule_a_provider_file(remote, wanted, read_back):
    assert told(remote, wanted, ("", 'compare = "verbatim"'), read_back=read_back) == ("same", "shown")


@pytest.mark.parametrize(
    ("remote", "wanted"),
    [("tcp", "TCP"), ("60s", "1m"), (["b", "a"], ["a", "b"]), ('{"a":1,"b":2}', '{"b":2,"a":1}'), ("a/", "a")],
)
def test_a_guess_gives_way_to_an_entry_and_to_the_history(remote, wanted):
    assert told(remote, wanted) == ("same", "likely")
    assert told(remote, wanted, ("", 'compare = "verbatim"')) == ("different", "known")
    assert told(remote, wanted, ("", 'compare = "instant"'))[0] == "cannot tell"
    assert told(remote, wanted, read_back=True) == ("different", "shown")


@pytest.mark.parametrize(
    ("remote", "wanted", "expected"),
    [
        (1, 2, ("different", "shown")),
        (True, False, ("different", "shown")),
        (["a", "b"], ["a"], ("different", "shown")),
        ({"a": "x", "b": "y"}, {"a": "z"}, ("different", "shown")),
        ('{"a":{}}', "{}", ("different", "shown")),
        ("1h", "2h", ("different", "likely")),
        (["10.0.0.0/8"], ["10.0.0.0/16"], ("different", "likely")),
        (f"{KEY}1234", "alias/app", ("cannot tell", "likely")),
        (["a", "int4"], ["a", "integer"], ("cannot tell", "likely")),
        (0, None, ("cannot tell", "likely")),
    ],
)
def test_failing_to_prove_two_values_equal_does_not_make_them_different(remote, wanted, expected):
    assert told(remote, wanted) == expected


def test_an_entry_for_order_leaves_spelling_to_the_guesses():
    assert told(["a", "b"], ["A", "B"], ("", 'compare = "ordered"')) == ("same", "likely")
    assert told(["b", "a"], ["A", "B"], ("", 'compare = "set"'), read_back=True) == ("different", "shown")
    assert not compared(["b", "a"], ["a", "b"], ("", 'compare = "set"')).order_unproven
    assert compared(["b", "a"], ["a", "b"], ("", 'compare = "ordered"')).reordered


def test_an_entrys_comparers_combine():
    found = compared("logs", "LOGS/", ("", 'compare = ["trailing-slash", "caseless"]'))
    assert (found.answer, found.rules) == ("same", ["case", "a trailing slash"])


def test_the_entry_nearest_to_the_path_decides():
    entries = ("", 'compare = ["json", "duration"]'), (".note", 'compare = "verbatim"')
    assert told('{"ttl":60}', '{"ttl":"1m"}', *entries) == ("same", "known")
    assert told('{"note":"60s"}', '{"note":"1m"}', *entries) == ("different", "known")


def test_an_entry_for_a_documents_language_says_nothing_of_the_texts_in_it():
    assert told('{"type":"INT"}', '{"type":"int"}', ("", 'compare = "json"'))[0] == "cannot tell"


@pytest.mark.parametrize(
    "around", [lambda it: [{"type": it}, {"type": "text"}], lambda it: f'{{"type": "{it}"}}'], ids=["block", "document"]
)
def test_aliases_reach_inside(around):
    entry = (".type", 'aliases = [["int", "integer"], ["bool", "boolean"]]')
    assert told(around("integer"), around("int"), entry, read_back=True) == ("same", "known")
    assert not compared(around("boolean"), around("int"), entry).equivalent


def test_a_default_that_is_spelt_out_may_read_back_unset():
    entry = (".retries", "default = 3")
    assert compared([{"retries": None}], [{"retries": 3}], entry).rules == ["a default spelt out"]
    assert told([{"retries": None}], [{"retries": 4}], entry) == ("different", "shown")
    assert told([{"retries": 3}], [{"retries": None}], entry) == ("different", "shown")


def test_what_the_service_looked_up_stays_a_guess_under_an_entry():
    pair, entry = ("projects/4821/topics/t", "projects/shop/topics/t"), ("", 'compare = "reference"')
    assert told(*pair, entry) == ("same", "likely")
    assert told(*pair, entry, read_back=True) == ("different", "shown")


def test_a_secret_document_is_bytes_but_its_differing_members_are_named():
    remote, wanted = Sensitive('{"pw":"x","ttl":7200}'), Sensitive('{"ttl":"2h","pw":"x"}')
    assert [it.path for it in compared(remote, wanted).rest] == [("ttl",)]
    assert told(remote, wanted, ("", 'compare = ["json", "duration"]')) == ("same", "known")
