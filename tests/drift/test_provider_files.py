"""Every shipped entry has its reason, its source, and an example that passes and needs it."""

import pytest

from store.drift.provider_examples import failing_examples
from store.drift.providers.entries import WordList, read_provider_file
from store.drift.providers.knowledge import shipped
from store.errors import SetupError

FILES = shipped().files
POOL = """
[[attribute]]
match = "acme_pool.size"
changes_on_its_own = "The autoscaler sets it."
"""


@pytest.mark.parametrize("name", FILES)
def test_its_examples_pass(name):
    assert FILES[name].entries
    assert list(failing_examples(name, FILES[name])) == []


@pytest.mark.parametrize("name", FILES)
def test_each_entry_has_a_reason_and_a_source(name):
    entries = FILES[name].entries
    assert [it for it in entries if it.why == "A provider file says so."] == []
    assert [it for it in entries if not (it.source or isinstance(it, WordList))] == []


def failures(text):
    return list(failing_examples("acme.toml", read_provider_file("acme.toml", text)))


def test_an_example_fails_if_it_gets_another_answer_or_does_not_need_its_entry():
    assert failures(POOL + 'examples = [{ was = 2, now = 5, expect = "no finding" }]') == []
    (wrong,) = failures(POOL + 'examples = [{ was = 2, now = 5, expect = "changed-outside" }]')
    assert "expected changed-outside, but got no finding" in wrong
    (idle,) = failures(POOL + 'examples = [{ at = "acme_pool.other", was = 2, now = 5, expect = "changed-outside" }]')
    assert "the same without the entry" in idle


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (POOL, "needs at least one example"),
        (POOL + 'compare = "ordered"\nexamples = [{ expect = "no finding" }]', "exactly one of"),
        (POOL + 'examples = [{ expect = "drift" }]', "is a cause or"),
        (POOL + "exmaples = []", "unknown field `exmaples`"),
        ("[[attribute]", "acme.toml"),
    ],
)
def test_a_faulty_entry_is_refused_with_the_reason(text, message):
    with pytest.raises(SetupError, match=message):
        read_provider_file("acme.toml", text)
