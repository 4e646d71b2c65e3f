"""Where alerts go, and what became of each."""

import re
from contextlib import suppress

from aiohttp import web
from msgspec.structs import replace

from store.alerts import deliveries as outbox
from store.alerts import destinations as stored
from store.alerts.formats import FORMATS
from store.alerts.model import NewDestination
from store.contract.alerts import WebhookSecret
from store.errors import BadRequestError, NotFoundError
from store.service.access import check_stack_pattern
from store.web.pages.page_request import PAGE_SIZE, PageRequest

# A refusal names its field in these words.
_FIELD_IN = {
    "url": "`url`",
    "routing_key": "routing.key",
    "types": "event type",
    "stacks": "stacks",
    "digest": "cron|digest",
}


def deliveries(visit: PageRequest) -> web.Response:
    store, by = visit.store, visit.by
    wanted = replace(visit.query(outbox.DeliveryQuery, "status", "webhook", "id", "after"), limit=PAGE_SIZE)
    listing = outbox.list_deliveries(store, by, wanted)
    pending = outbox.list_deliveries(store, by, outbox.DeliveryQuery(status=("pending",), limit=PAGE_SIZE))
    return visit.page(
        "deliveries",
        deliveries=listing.deliveries,
        next=listing.next,
        status=wanted.status[0] if len(wanted.status) == 1 else None,
        retried=[it for it in pending.deliveries if it.outcome],
        webhooks={it.id: it for it in stored.list_destinations(store, by).webhooks},
    )


def send(visit: PageRequest, form: dict[str, str]) -> web.Response | None:
    visit.by.require("admin")
    delivery = visit.request.match_info.get("id") or form.get("delivery", "")
    with visit.blaming(""):
        if form.get("action") == "now":
            outbox.try_now(visit.store, visit.by, delivery)
        else:
            outbox.resend_delivery(visit.store, visit.by, delivery)
        return visit.go_to(visit.link("deliveries", done="queued"))
    return None


def destinations(visit: PageRequest, secret: WebhookSecret | None = None) -> web.Response:
    visit.by.require("admin")
    webhooks = stored.list_destinations(visit.store, visit.by).webhooks
    return visit.page("destinations", webhooks=webhooks, formats=list(FORMATS), secret=secret)


def manage(visit: PageRequest, form: dict[str, str]) -> web.Response | None:
    store, by, action, webhook = visit.store, visit.by, form.get("action"), form.get("webhook", "")
    by.require("admin")
    if action == "add":
        return _add(visit, form)
    with visit.blaming(""):
        if action == "rotate":
            return destinations(visit, stored.rotate_secret(store, by, webhook, stored.Rotation()))
        if action == "test":
            outbox.send_test_message(store, by, webhook)
            return visit.go_to(visit.link("deliveries", webhook=webhook, done="queued"))
        if action == "enable":
            stored.enable_destination(store, by, webhook)
        elif action == "remove":
            with suppress(NotFoundError):
                stored.delete_destination(store, by, webhook)
        else:
            raise BadRequestError("this form names no action")
        return visit.go_to(visit.link("destinations", done=action))
    return None


def _add(visit: PageRequest, form: dict[str, str]) -> web.Response | None:
    if (wanted := visit.filled(form, NewDestination)) is None:
        return None
    with visit.blaming("stacks"):
        for pattern in wanted.stacks:
            check_stack_pattern(pattern)
    if not visit.problems:
        with visit.blaming(""):
            secret = stored.create_destination(
                visit.store, visit.by, replace(wanted, types=tuple(map(str.lower, wanted.types)))
            )
            if wanted.format == "standard":
                return destinations(visit, secret)
            return visit.go_to(visit.link("destinations", done="add"))
        problem = visit.problems.pop("")
        field = next((name for name, words in _FIELD_IN.items() if re.search(words, problem, re.IGNORECASE)), "")
        visit.problems[field] = problem
    return None
