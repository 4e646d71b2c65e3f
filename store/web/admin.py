"""The routes that manage tokens and webhooks."""

from functools import partial

from store.service import destinations, tokens
from store.web.routing import acting

_admin = partial(acting, every_stack=True)

ROUTES = [
    _admin("POST", "/v1/tokens", "Make a token.", tokens.create_token, body=tokens.NewToken, status=201),
    _admin("GET", "/v1/tokens", "The tokens, without their secrets.", tokens.list_tokens),
    _admin("DELETE", "/v1/tokens/{id}", "Revoke a token.", tokens.revoke_token, status=204),
    _admin(
        "POST",
        "/v1/webhooks",
        "Add a destination for alerts.",
        destinations.create_destination,
        body=destinations.NewDestination,
        status=201,
    ),
    _admin("GET", "/v1/webhooks", "The destinations, without their URLs.", destinations.list_destinations),
    _admin("DELETE", "/v1/webhooks/{id}", "Remove a destination.", destinations.delete_destination, status=204),
]
