"""The routes by which watchers share out checks."""

from store.service.fields import OneStack
from store.watch.requests import Claim, Comparison, ReadTokenRequest, Report, Roster
from store.watch.scheduling import comparisons, leases, read_tokens, watches
from store.web.bodies import MEGABYTE
from store.web.routing import TAKES, TAKES_ID, endpoint, reading

# Room for `MAX_WATCHES` stacks with the longest names and schedules.
_EVERY_WATCH = 2 * MEGABYTE

ROUTES = [
    reading("/v1/watches", "The watched stacks, and when each is due.", watches.list_watches, watches.WatchQuery),
    endpoint(
        "PUT",
        "/v1/watches",
        "Say which stacks a watcher checks, and when.",
        watches.set_roster,
        TAKES.body(Roster, _EVERY_WATCH),
        ("record",),
        status=204,
    ),
    endpoint(
        "DELETE",
        "/v1/watches",
        "Stop expecting checks of a stack.",
        watches.forget_watch,
        TAKES.query(OneStack),
        ("record",),
        status=204,
    ),
    endpoint(
        "POST",
        "/v1/leases",
        "Claim a check that is due.",
        leases.claim_lease,
        TAKES.body(Claim, _EVERY_WATCH),
        ("record",),
    ),
    endpoint(
        "PUT", "/v1/leases/{id}", "Keep a check's lease.", leases.renew_lease, TAKES_ID.query(OneStack), ("record",)
    ),
    endpoint(
        "PUT",
        "/v1/leases/{id}/source",
        "Say which commit is applied to the stack, and how many later ones change its source.",
        comparisons.record_comparison,
        TAKES_ID.query(OneStack).body(Comparison),
        ("record",),
        status=204,
    ),
    endpoint(
        "POST",
        "/v1/leases/{id}",
        "End a check's lease, and say how it went.",
        leases.finish_lease,
        TAKES_ID.query(OneStack).body(Report),
        ("record",),
    ),
    endpoint(
        "POST",
        "/v1/read-tokens",
        "Borrow a short-lived token with which a check reads other stacks' states.",
        read_tokens.lend_read_token,
        TAKES.body(ReadTokenRequest),
        ("record",),
        status=201,
    ),
    endpoint(
        "DELETE", "/v1/read-tokens/{id}", "End it.", read_tokens.return_read_token, TAKES_ID, ("record",), status=204
    ),
]
