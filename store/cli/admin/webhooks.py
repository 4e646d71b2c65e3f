"""`driftlog webhook`: where alerts go, and what became of them."""

import sys
import time
from datetime import timedelta
from typing import Any, get_args
from urllib.parse import quote

import click

from store.cli.options import duration, min_severity_option, stack_filter
from store.cli.text import as_json_text, counted, json_option, printable, short_time, table
from store.contract.alerts import DeliveryList, WebhookDelivery, WebhookList, WebhookSecret, WebhookSummary
from store.errors import NotFoundError, UnavailableError
from store.pipeline.uploads.client import Client, convert
from store.settings import WebhookFormat
from store.text import decode_text

TEST_PATIENCE_SECONDS = 60
_STATUSES = ("pending", "delivered", "failed", "skipped")
_TESTS = ("webhook.test", "webhook.test.cleared")
_WHICH = "WEBHOOK is an ID or a name, from `driftlog webhook list`."

which = click.argument("name", metavar="WEBHOOK")


@click.group()
def webhook() -> None:
    """Manage where alerts go. All of this needs an admin token."""


@webhook.command()
@click.argument("url", required=False)
@click.option(
    "--format",
    "kind",
    type=click.Choice(get_args(WebhookFormat)),
    default="standard",
    show_default=True,
    help="The message's form. Standard is signed JSON.",
)
@click.option("--name", help="A name to know it by, since its URL is never shown.")
@click.option("--routing-key", metavar="KEY", help="PagerDuty's integration key, or - to read standard input.")
@click.option("--stack", "stacks", multiple=True, metavar="GLOB", help="Only these stacks. Repeatable.")
@click.option(
    "--type", "types", multiple=True, metavar="GLOB", help="Only these event types, such as 'drift.*'. Repeatable."
)
@click.option("--cause", "causes", multiple=True, metavar="CAUSE", help="Only findings of these causes. Repeatable.")
@min_severity_option
@click.option("--remind", callback=duration, metavar="TIME", help="Repeat open findings, as in 24h.")
@click.option(
    "--digest",
    metavar="CRON",
    help="Send a digest at these times, as in '0 9 * * MON'. For nothing else, add --type digest.",
)
@click.option("--timezone", metavar="ZONE", help="The zone of --digest, as in Europe/Paris.  [default: UTC]")
@json_option
def add(kind: str, remind: timedelta | None, as_json: bool, **given: Any) -> None:
    """Add a destination. A URL of - is read from standard input, which keeps it out of the shell's history."""
    if given["url"] is None and given["routing_key"] is None:
        raise click.UsageError("Give the URL to send to, or --routing-key for a format that pages.")
    for name in ("url", "routing_key"):
        if given[name] == "-":
            given[name] = decode_text(sys.stdin.buffer.readline(), errors="replace").strip()
    given["remind_seconds"] = None if remind is None else remind.total_seconds()
    wanted = {name: value for name, value in given.items() if value not in (None, ())} | {"format": kind}
    with Client.from_environment() as client:
        made = convert(client.request("POST", "/v1/webhooks", json=wanted).json(), WebhookSecret)
    click.echo(as_json_text(made) if as_json else f"Added {made.id}. Try it: driftlog webhook test {made.id}")
    if kind == "standard" and not as_json:
        click.echo(f"Its signing secret, shown only now: {made.secret}")


@webhook.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List the destinations, without their URLs."""
    with Client.from_environment() as client:
        found = _webhooks(client)
    if as_json or not found:
        click.echo(
            as_json_text(WebhookList(webhooks=found)) if as_json else "No webhooks. Add one: driftlog webhook add URL"
        )
        return
    rows = [
        (
            it.id,
            it.name,
            it.format,
            it.host,
            ",".join(it.stacks),
            ",".join(it.causes) or "*",
            it.min_severity or "*",
            f"disabled: {it.disabled}" if it.disabled else "enabled",
        )
        for it in found
    ]
    click.echo(table(("ID", "NAME", "FORMAT", "HOST", "STACKS", "CAUSES", "SEVERITY", "STATE"), rows))


@webhook.command(epilog=_WHICH)
@which
def remove(name: str) -> None:
    """Remove a destination, and its deliveries."""
    with Client.from_environment() as client:
        client.request("DELETE", f"/v1/webhooks/{_id_of(client, name)}")
    click.echo(f"Removed {printable(name)}.")


@webhook.command("test", epilog=_WHICH)
@which
def test_(name: str) -> None:
    """Send a test message, and say how it went."""
    with Client.from_environment() as client:
        sent = convert(client.request("POST", f"/v1/webhooks/{_id_of(client, name)}/test").json(), WebhookDelivery)
        deadline = time.monotonic() + TEST_PATIENCE_SECONDS
        while sent.status == "pending" and time.monotonic() < deadline:
            time.sleep(0.2)
            sent = next(iter(convert(client.get("/v1/deliveries", {"id": sent.id}), DeliveryList).deliveries), sent)
    if sent.status != "delivered":
        raise UnavailableError(f"The test message was not delivered: {sent.outcome or 'it is still waiting'}.")
    click.echo(f"The test message was delivered: {printable(sent.outcome or '')}.")


@webhook.command(epilog=_WHICH)
@which
@click.option("--overlap", default="24h", callback=duration, metavar="TIME", help="How long the old one signs too.")
@json_option
def rotate(name: str, overlap: timedelta, as_json: bool) -> None:
    """Make a new signing secret. The old one signs too, for a day by default."""
    with Client.from_environment() as client:
        path = f"/v1/webhooks/{_id_of(client, name)}/rotate"
        made = convert(
            client.request("POST", path, json={"overlap_seconds": overlap.total_seconds()}).json(), WebhookSecret
        )
    click.echo(as_json_text(made) if as_json else f"The new signing secret, shown only now: {made.secret}")


@webhook.command(epilog=_WHICH)
@which
def enable(name: str) -> None:
    """Send to a disabled destination again."""
    with Client.from_environment() as client:
        found = _id_of(client, name)
        client.request("POST", f"/v1/webhooks/{found}/enable")
    click.echo(f"Enabled. To send what it missed: driftlog webhook resend --failed {found}")


@webhook.command(epilog=_WHICH)
@click.argument("name", metavar="[WEBHOOK]", required=False)
@click.option(
    "--status", type=click.Choice(_STATUSES), multiple=True, help="Only these. Repeatable.  [default: all but skipped]"
)
@stack_filter
@click.option(
    "--limit", type=click.IntRange(1, 10_000), default=50, show_default=True, metavar="COUNT", help="Only this many."
)
@json_option
def deliveries(name: str | None, status: tuple[str, ...], stack: str | None, limit: int, as_json: bool) -> None:
    """List deliveries, newest first."""
    with Client.from_environment() as client:
        query = {"webhook": name and _id_of(client, name), "status": ",".join(status), "stack": stack}
        page = convert(client.get("/v1/deliveries", {**query, "limit": limit}), DeliveryList)
    if as_json or not page.deliveries:
        click.echo(as_json_text(page) if as_json else "No deliveries.")
        return
    rows = [
        (short_time(it.created), it.id, it.webhook, it.stack, it.type, it.status, it.attempts, it.outcome)
        for it in page.deliveries
    ]
    click.echo(table(("CREATED", "ID", "WEBHOOK", "STACK", "TYPE", "STATUS", "ATTEMPTS", "OUTCOME"), rows))
    if page.next:
        click.echo("There are older ones: raise --limit.", err=True)


@webhook.command()
@click.argument("ids", metavar="[DELIVERY]...", nargs=-1)
@click.option("--failed", metavar="WEBHOOK", help="Every failed delivery of this destination, oldest first.")
def resend(ids: tuple[str, ...], failed: str | None) -> None:
    """Send deliveries again, with the same IDs. `driftlog webhook deliveries` lists them."""
    if bool(ids) == bool(failed):
        raise click.UsageError("Give either the IDs of deliveries, or --failed WEBHOOK.")
    with Client.from_environment() as client:
        if failed:
            query = {"webhook": _id_of(client, failed), "status": "failed"}
            found = client.pages("/v1/deliveries", "deliveries", WebhookDelivery, query)
            ids = tuple(it.id for it in found if it.type not in _TESTS)[::-1]
        for delivery in ids:
            client.request("POST", f"/v1/deliveries/{quote(delivery, safe='')}/resend")
    click.echo(f"Queued {counted(len(ids), 'delivery', 'deliveries')}.")


def _webhooks(client: Client) -> list[WebhookSummary]:
    return convert(client.get("/v1/webhooks"), WebhookList).webhooks


def _id_of(client: Client, name: str) -> str:
    found = [it.id for it in _webhooks(client) if name in (it.id, it.name)]
    if len(found) != 1:
        problem = f"Several webhooks have that name: use {' or '.join(found)}" if found else "There is no such webhook"
        raise NotFoundError(f"{problem}. See `driftlog webhook list`.")
    return found[0]
