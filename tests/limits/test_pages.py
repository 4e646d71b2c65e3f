"""A page is bounded once its values are filled in, and paging still reaches everything."""

import pytest
from msgspec import json, to_builtins

from store.service import fields
from store.service.access import DAEMON
from store.service.overview.feed import FeedQuery, read_feed, read_newest
from store.service.overview.runs import RunQuery, list_runs
from store.service.states.history import HistoryQuery, resource_history
from store.service.states.resources import MomentQuery, ResourceQuery, list_outputs, list_resources
from store.service.states.search import SearchQuery, search
from store.service.triage.findings import FindingQuery, list_findings
from store.service.triage.suppressed import SuppressedQuery, list_suppressed
from tests.history.test_maintenance import judge, write
from tests.support.files import plan
from tests.support.knowledge import SCALED, knowledge_of

pytestmark = pytest.mark.sqlite_only

LISTS = [
    ("findings", list_findings, FindingQuery, {}),
    ("resources", list_resources, ResourceQuery, {}),
    ("outputs", list_outputs, MomentQuery, {}),
    ("resources", search, SearchQuery, {"type": "acme_thing"}),
    ("history", resource_history, HistoryQuery, {"stack": "one", "address": "acme_thing.a"}),
    ("suppressed", list_suppressed, SuppressedQuery, {}),
    ("runs", list_runs, RunQuery, {}),
]


def things(word, size=1):
    return {name: {"text": word * 500, "size": size} for name in "abc"}


def feed_pages(store, **options):
    after = 0
    while (page := read_feed(store, DAEMON, FeedQuery(), after, **options)).events:
        yield page.events
        after = page.next


def newest_pages(store):
    page, older = read_newest(store, DAEMON, FeedQuery(), None)
    yield page.events
    while older:
        page, older = read_newest(store, DAEMON, FeedQuery(), older)
        yield page.events


def list_pages(store, name, read, query, given):
    page = to_builtins(read(store, DAEMON, query(**given)))
    yield page[name]
    while page["next"]:
        page = to_builtins(read(store, DAEMON, query(**given, after=page["next"])))
        yield page[name]


def every_list(store):
    feeds = (feed_pages(store), feed_pages(store, as_msgpack=True), newest_pages(store))
    return [list(pages) for pages in (*feeds, *(list_pages(store, *it) for it in LISTS))]


@pytest.mark.parametrize("bound", [1, 2500])
def test_a_page_ends_at_its_bound_unless_it_is_one_item(store, monkeypatch, bound):
    store.knowledge = knowledge_of(SCALED)
    for stack in ("one", "two"):
        for serial, word in enumerate("stuvw"):
            outputs = {name: {"value": word * 500, "type": "string"} for name in "abc"}
            write(store, serial, things(word), stack, outputs=outputs)
        judge(store, plan(things("w"), things("w")), stack)
        for _ in range(3):
            judge(store, plan(things("x", 5), things("w", 5), stored=things("w")), stack, check=True)
    unbounded = every_list(store)
    monkeypatch.setattr(fields, "MAX_PAGE_BYTES", bound)
    for [whole], pages in zip(unbounded, every_list(store), strict=True):
        assert len(pages) > 1 or bound > sum(len(json.encode(it)) for it in whole)
        assert [item for page in pages for item in page] == whole != []
        assert all(len(page) == 1 or sum(len(json.encode(it)) for it in page) <= bound for page in pages)
