"""Finding a known secret in other text, and the bounds of the search."""

import gzip
import json
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from store.values import secrets
from store.values.model import Sensitive
from store.values.redaction import Redactor
from store.values.secrets import SecretMatcher, with_short_copies_marked
from tests.secrets.forms import FORMS, b64, zipped

SECRET = "Correct-Horse-Battery"
MATCHER = SecretMatcher([SECRET])
LAYERS = [b64, zipped, json.dumps, FORMS["url"], FORMS["xml"], FORMS["wrapped base64"], FORMS["url-safe base64"]]
texts = st.text(st.characters(codec="utf-8", exclude_characters="\ufffd"), min_size=8, max_size=90)


@given(texts.filter(lambda it: len(it.strip()) >= 8), st.lists(st.tuples(st.sampled_from(LAYERS), texts), max_size=3))
def test_any_secret_is_found_under_any_layers_and_other_text_is_not_hidden(secret, layers):
    text = secret
    for encode, around in layers:
        text = encode(f"{around} {text} {around}")
    assert SecretMatcher([secret]).found_in(text)
    assert not MATCHER.found_in(text)


def test_ordinary_large_values_stay_visible():
    random = Random(1)
    script = "".join(f'echo "step {random.random()}" >> /var/log/a%20b && printf "\\n"\n' for _ in range(2000))
    for text in (script, zipped(script), json.dumps(json.dumps(script)), b64(random.randbytes(200_000))):
        assert not MATCHER.found_in(text)


@pytest.mark.parametrize(
    "text",
    [
        zipped("\0" * 5_000_000),
        zipped(zipped("a b" * 1_000_000)),
        "%" + "25" * 2000,
        b64(gzip.compress(b"abc")[:-8] * 3),
    ],
    ids=["bomb", "nested bomb", "endless escapes", "damaged gzip"],
)
def test_text_that_cannot_be_searched_is_hidden_where_there_are_secrets(text):
    assert MATCHER.found_in(text)
    assert not SecretMatcher().found_in(text)


def test_long_secrets_that_begin_alike_are_told_apart_at_any_position():
    matcher = SecretMatcher(f"{'arn:aws:sqs/' * 10}{number}/end" for number in range(1000))
    for before in (0, *range(8040, 8200, 7)):
        assert matcher.found_in(f"{'.' * before}{'arn:aws:sqs/' * 11}77/end")
        assert not matcher.found_in(f"{'.' * before}{'arn:aws:sqs/' * 11}7777/end")


def test_new_secrets_do_not_index_the_old_ones_each_time(monkeypatch):
    indexed, search = [], secrets._Search
    monkeypatch.setattr(secrets, "_Search", lambda group: indexed.append(len(group)) or search(group))
    first = matcher = SecretMatcher(f"old-secret-{number}." for number in range(3000))
    for number in range(256):
        matcher = matcher.extended([f"new-secret-{number}.", "old-secret-1."])
        assert matcher.found_in(f"new-secret-{number}.") and matcher.found_in("new-secret-0.")
    assert sum(indexed) <= 3000 + 256 * 8
    assert (len(matcher), first.found_in("new-secret-0.")) == (3256, False)


def test_a_short_secret_is_marked_only_where_it_is_a_whole_value():
    marked = {"pin": Sensitive("4821"), "flags": Sensitive(["true", "1"])}
    others = {"name": "door-4821", "on": "true", "count": 1}
    copies = with_short_copies_marked(marked | others | {"output": [{"pin": 4821}]})
    assert copies == marked | others | {"output": [{"pin": Sensitive(4821)}]}


def test_a_change_beside_an_unchanged_secret_stays_visible():
    together = Redactor(b"key", MATCHER).hides_together
    assert not together([[{"key": SECRET, "port": 80}], [{"key": SECRET, "port": 81}], None, []])
    assert together([[{"key": SECRET[:12]}], [{"key": SECRET}]])
