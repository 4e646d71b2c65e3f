"""The routes by which watchers share out checks."""

from store.service.fields import OneStack
from store.watch.scheduling import comparisons, leases, watches
from store.watch.scheduling.watch_terms import Claim, Comparison, Report, Roster
from store.web.bodies import MEGABYTE
from store.web.routing import acting, reading

# Room for `MAX_WATCHES` stacks with the longest names and schedules.
_EVERY_WATCH = 2 * MEGABYTE

ROUTES = [
    reading("/v1/watches", "The watched stacks, and when each is due.", watches.list_watches, watches.WatchQuery),
    acting(
        "PUT",
        "/v1/watches",
        "Say which stacks a watcher checks, and when.",
        watches.set_roster,
        scopes=("record",),
        body=Roster,
        body_limit=_EVERY_WATCH,
        status=204,
    ),
    acting(
        "DELETE",
        "/v1/watches",
        "Stop expecting checks of a stack.",
        watches.forget_watch,
        scopes=("record",),
        query=OneStack,
        status=204,
    ),
    acting(
        "POST",
        "/v1/leases",
        "Claim a check that is due.",
        leases.claim,
        scopes=("record",),
        body=Claim,
        body_limit=_EVERY_WATCH,
    ),
    acting("PUT", "/v1/leases/{id}", "Keep a check's lease.", leases.renew, scopes=("record",), query=OneStack),
    acting(
        "PUT",
        "/v1/leases/{id}/source",
        "Say which commit the stack stands at, and how many later ones change its source.",
        comparisons.record_comparison,
        scopes=("record",),
        query=OneStack,
        body=Comparison,
        status=204,
    ),
    acting(
        "POST",
        "/v1/leases/{id}",
        "End a check's lease, and say how it went.",
        leases.finish,
        scopes=("record",),
        query=OneStack,
        body=Report,
    ),
]
