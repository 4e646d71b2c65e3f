"""The routes that manage tokens and webhooks."""

from functools import partial

from store.alerts import deliveries, destinations
from store.service import tokens
from store.service.access import SCOPES
from store.web.routing import acting, reading

_admin = partial(acting, every_stack=True)

ROUTES = [
    _admin("POST", "/v1/tokens", "Make a token.", tokens.create_token, body=tokens.NewToken, status=201),
    acting(
        "POST",
        "/v1/tokens/exchange",
        "Exchange an OIDC token for a short-lived one with the same rights.",
        tokens.exchange_token,
        scopes=SCOPES,
        status=201,
    ),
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
    _admin("POST", "/v1/webhooks/{id}/test", "Queue a test message.", deliveries.send_test, status=202),
    _admin("POST", "/v1/webhooks/{id}/enable", "Enable a destination.", destinations.enable_destination, status=204),
    _admin(
        "POST",
        "/v1/webhooks/{id}/rotate",
        "Make a new signing secret.",
        destinations.rotate_secret,
        body=destinations.Rotation,
    ),
    reading(
        "/v1/deliveries", "Deliveries, newest first.", deliveries.list_deliveries, deliveries.DeliveryQuery, ("admin",)
    ),
    acting("POST", "/v1/deliveries/{id}/resend", "Send a delivery again.", deliveries.resend, status=202),
]
