"""The routes that manage tokens and webhooks."""

from store.alerts import deliveries, destinations
from store.alerts.model import NewDestination
from store.service import tokens
from store.service.access import SCOPES
from store.web.routing import TAKES, TAKES_ID, endpoint, reading

ROUTES = [
    endpoint("POST", "/v1/tokens", "Make a token.", tokens.create_token, TAKES.body(tokens.NewToken), status=201),
    endpoint(
        "POST",
        "/v1/tokens/exchange",
        "Exchange an OIDC token for a short-lived one with the same rights.",
        tokens.exchange_token,
        TAKES,
        SCOPES,
        status=201,
    ),
    endpoint("GET", "/v1/tokens", "The tokens, without their secrets.", tokens.list_tokens, TAKES),
    endpoint("DELETE", "/v1/tokens/{id}", "Revoke a token.", tokens.revoke_token, TAKES_ID, status=204),
    endpoint(
        "POST",
        "/v1/webhooks",
        "Add a destination for alerts.",
        destinations.create_destination,
        TAKES.body(NewDestination),
        status=201,
    ),
    endpoint("GET", "/v1/webhooks", "The destinations, without their URLs.", destinations.list_destinations, TAKES),
    endpoint(
        "DELETE", "/v1/webhooks/{id}", "Remove a destination.", destinations.delete_destination, TAKES_ID, status=204
    ),
    endpoint(
        "POST", "/v1/webhooks/{id}/test", "Queue a test message.", deliveries.send_test_message, TAKES_ID, status=202
    ),
    endpoint(
        "POST",
        "/v1/webhooks/{id}/enable",
        "Enable a destination.",
        destinations.enable_destination,
        TAKES_ID,
        status=204,
    ),
    endpoint(
        "POST",
        "/v1/webhooks/{id}/rotate",
        "Make a new signing secret.",
        destinations.rotate_secret,
        TAKES_ID.body(destinations.Rotation),
    ),
    reading(
        "/v1/deliveries", "Deliveries, newest first.", deliveries.list_deliveries, deliveries.DeliveryQuery, ("admin",)
    ),
    endpoint(
        "POST", "/v1/deliveries/{id}/resend", "Send a delivery again.", deliveries.resend_delivery, TAKES_ID, status=202
    ),
]
