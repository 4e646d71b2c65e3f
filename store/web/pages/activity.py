"""Search, and the live feed."""

import asyncio
from difflib import get_close_matches

from aiohttp import web
from msgspec.structs import replace

from store.events.envelope import TYPES
from store.log.columns import is_glob, matches
from store.service.overview.feed import FeedQuery, read_feed, read_newest
from store.service.states import search as searching
from store.web.pages.filters import moment_of, narrowed
from store.web.pages.page_request import PAGE_SIZE, PageRequest
from store.web.routes.feed import open_stream

WAIT_SECONDS = 20


def search(visit: PageRequest) -> web.Response:
    by = narrowed(visit, "stack", whole_names=True)
    wanted = visit.query(searching.SearchQuery, "q", "type", "provider", "address", "id", "value", "attribute", "after")
    names = {name: it.lower() for name in ("type", "provider") if (it := getattr(wanted, name))}
    visit.problems.update({name: "Give one, or a pattern with *." for name, it in names.items() if "," in it})
    if visit.problems or not (wanted.q or names or wanted.address or wanted.id or wanted.value or wanted.attribute):
        return visit.page("search", resources=None)
    found = searching.search(visit.store, by, replace(wanted, limit=PAGE_SIZE, **names))
    return visit.page("search", resources=found.resources, next=found.next)


def events(visit: PageRequest) -> web.Response:
    """Here `after` is a position too, but the page runs backward from it."""
    by, wanted = narrowed(visit, "stack", whole_names=True), _feed_query(visit)
    moment = moment_of(visit, by.stacks[0]) if len(by.stacks) == 1 and not is_glob(by.stacks[0]) else None
    before = wanted.after or (moment.position + 1 if moment else None)
    page, older = read_newest(visit.store, by, wanted, before)
    return visit.page("events", events=page.events, next=older, live_from=None if before else page.next, moment=moment)


async def next_events(visit: PageRequest) -> web.Response:
    """Send the rows that the page's script adds, as soon as there are any. A stack may be yet to come."""
    wanted = _feed_query(visit)
    head = await asyncio.to_thread(visit.store.head)
    by = await asyncio.to_thread(narrowed, visit, "stack", whole_names=True)
    page = await asyncio.to_thread(read_feed, visit.store, by, wanted, wanted.after)
    # What came after the stacks were chosen may be of a new one, so it is read again.
    reached = min(page.next, max(head, wanted.after))
    shown = [it for it in page.events if it.position <= reached]
    if not shown:
        with open_stream(visit.context):
            await visit.context.head.past(reached, page.epoch, WAIT_SECONDS)
    reply = visit.page("event_rows", 200, events=shown[::-1])
    reply.headers["Driftlog-Next"] = str(reached)
    return reply


def _feed_query(visit: PageRequest) -> FeedQuery:
    wanted = visit.query(FeedQuery, "type", "after")
    globs = tuple(it if is_glob(it) or it in TYPES else f"*{it}*" for it in map(str.lower, wanted.type))
    for given, glob in zip(wanted.type, globs, strict=True):
        if not any(matches(name, [glob]) for name in TYPES):
            near = "".join(f" Did you mean {it}?" for it in get_close_matches(given.lower(), list(TYPES), 1))
            visit.problems["type"] = f"No type of event matches “{given}”.{near}"
    return replace(wanted, type=globs, limit=PAGE_SIZE)
