"""`driftlog history`: one resource through time."""

from collections.abc import Iterator

import click
from msgspec.structs import replace

from store.cli.states.view import difference_lines
from store.cli.text import as_json_text, json_option, printable, short_time, styled
from store.contract.states import HistoryEntry, LastRefresh, ResourceHistory
from store.pipeline.uploads.client import Client, convert

_PAGE = 100
_COLOURS = {"created": "green", "removed": "red", "replaced": "red", "updated": "yellow"}
_SAW = {
    "same": "saw no change from the state that it read.",
    "gone": "found it gone.",
    "unknown": "may not have looked at it.",
    "pruned": "was pruned.",
    "changed": "saw other values (stored, then seen):",
}


@click.command()
@click.argument("address")
@click.option("--stack", metavar="NAME", help="Needed only if several stacks have had the address.")
@click.option("--limit", type=click.IntRange(min=1), metavar="COUNT", help="Only the newest changes.")
@json_option
def history(address: str, stack: str | None, limit: int | None, as_json: bool) -> None:
    """Show each change to a resource, newest first, and what the last refresh saw of it.

    ADDRESS is as Terraform writes it, such as 'module.app.aws_instance.web[0]'.
    """
    with Client.from_environment() as client:

        def page(stack: str | None, after: str | None, count: int) -> ResourceHistory:
            query = {"address": address, "stack": stack, "after": after, "limit": min(count, _PAGE)}
            return convert(client.get("/v1/history", query), ResourceHistory)

        reply = page(stack, None, limit or _PAGE)
        while reply.next and (left := limit - len(reply.history) if limit else _PAGE):
            more = page(reply.stack, reply.next, left)
            reply = replace(reply, history=reply.history + more.history, next=more.next)
    click.echo(as_json_text(reply) if as_json else "\n".join(history_lines(reply)))


def history_lines(reply: ResourceHistory) -> Iterator[str]:
    gone = "" if reply.stored is not None else " (not in the current state)"
    yield styled(f"{reply.address} in {reply.stack}{gone}", bold=True)
    if reply.refresh:
        yield from _refresh_lines(reply.refresh)
    for change in reply.history:
        yield ""
        yield from _change_lines(change, reply.address)


def _refresh_lines(refresh: LastRefresh) -> Iterator[str]:
    caught_up = refresh.saw == "changed" and not refresh.changes
    saw = "saw a change, which is stored now." if caught_up else _SAW[refresh.saw]
    source = ", in a speculative plan" if refresh.speculative else ""
    yield printable(f"The last refresh ({short_time(refresh.time)}{source}) {saw}")
    yield from (f"    {line}" for line in difference_lines(refresh.changes))
    if refresh.written_since:
        yield "The state has been written since."


def _change_lines(change: HistoryEntry, address: str) -> Iterator[str]:
    what = f"moved from {change.moved_from}" if change.moved_from else change.action
    if change.address != address:
        what += f" {'to' if change.moved_from else 'as'} {change.address}"
    if change.deposed:
        what = f"deposed object {change.deposed} {'set aside' if what.startswith('deposed') else what}"
    what += ", tainted" if change.tainted else ""
    yield styled(f"{short_time(change.time)}  {what}  ({change.brought_by})", _COLOURS.get(change.action))
    facts = {"version": f"@{change.position}", "serial": change.serial, "by": change.who or change.actor}
    facts |= {"run": change.run, "commit": change.commit, "url": change.url}
    yield printable("  " + ", ".join(f"{name} {value}" for name, value in facts.items() if value is not None))
    if change.pruned:
        yield "    Its values were pruned."
    if change.action == "unreadable":
        yield "    This version is encrypted, or in a form that driftlog cannot read."
    yield from (f"    {line}" for line in difference_lines(change.changes))
