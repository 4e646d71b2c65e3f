"""Search, the live feed, and deliveries."""

import asyncio

from aiohttp import web
from msgspec.structs import replace

from store.alerts import deliveries as outbox
from store.alerts.destinations import list_destinations
from store.service.overview.feed import FeedQuery, read_feed, read_newest
from store.service.states import search as searching
from store.web.pages.page_request import PAGE_SIZE, PageRequest
from store.web.routes.feed import open_stream

WAIT_SECONDS = 20


def search(visit: PageRequest) -> web.Response:
    wanted = replace(visit.query(searching.SearchQuery), limit=PAGE_SIZE)
    if not (wanted.q or wanted.type or wanted.provider):
        return visit.page("search", resources=None)
    found = searching.search(visit.store, visit.by, wanted)
    return visit.page("search", resources=found.resources, next=found.next)


def events(visit: PageRequest) -> web.Response:
    """Here `after` is a position too, but the page runs backward from it."""
    wanted = replace(visit.query(FeedQuery), limit=PAGE_SIZE)
    page, older = read_newest(visit.store, visit.by, wanted, before=wanted.after or None)
    return visit.page("events", events=page.events, next=older, live_from=None if wanted.after else page.next)


async def next_events(visit: PageRequest) -> web.Response:
    """Send the rows that the page's script adds, as soon as there are any."""
    wanted = replace(visit.query(FeedQuery), limit=PAGE_SIZE)
    page = await asyncio.to_thread(read_feed, visit.store, visit.by, wanted, wanted.after)
    if not page.events:
        with open_stream(visit.context):
            await visit.context.head.past(page.next, page.epoch, WAIT_SECONDS)
    reply = visit.page("event_rows", events=page.events[::-1])
    reply.headers["Driftlog-Next"] = str(page.next)
    return reply


def deliveries(visit: PageRequest) -> web.Response:
    listing = outbox.list_deliveries(visit.store, visit.by, replace(visit.query(outbox.DeliveryQuery), limit=PAGE_SIZE))
    webhooks = list_destinations(visit.store, visit.by).webhooks if "*" in visit.by.stacks else []
    return visit.page(
        "deliveries", deliveries=listing.deliveries, next=listing.next, webhooks={it.id: it for it in webhooks}
    )


def resend(visit: PageRequest, form: dict[str, str]) -> web.Response:
    outbox.resend_delivery(visit.store, visit.by, visit.request.match_info["id"])
    return visit.go_to(visit.link("deliveries"))
