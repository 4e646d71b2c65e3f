"""`driftlog demo`: the whole job, on a daemon that is thrown away afterwards."""

import contextlib
import os
import signal
import tempfile
from pathlib import Path

import click

from store.cli.demo import estate, stories
from store.cli.demo.stage import Receiver, temporary_daemon
from store.cli.events import event_line
from store.cli.status import status_lines
from store.cli.text import as_json_text, printable, table
from store.errors import SetupError
from store.pipeline.tools import tool
from store.pipeline.uploads.client import Client


@click.command()
@click.option("--recorded", is_flag=True, help="Use recorded runs even if terraform or tofu is installed.")
@click.option("--keep", is_flag=True, help="Then load recorded AWS runs, and leave the daemon up to explore.")
def demo(recorded: bool, keep: bool) -> None:
    """Show the whole job on a throwaway daemon. It needs no network, provider or credentials."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that the daemon is stopped on the way out.
    with tempfile.TemporaryDirectory(prefix="driftlog-demo-") as scratch:
        folder = Path(scratch)
        binary = None if recorded else _installed_tool(folder)
        if binary:
            click.echo(f"This demo is live: it runs {printable(binary)}.")
        else:
            why = "" if recorded else ", because neither terraform nor tofu is on PATH"
            click.echo(f"This demo replays recorded runs of Terraform{why}.")
        env = _isolated_environment(folder)
        with Receiver() as receiver, temporary_daemon(folder, env) as client:
            click.echo(f"A daemon is listening at {client.url}, with its data in a temporary folder.")
            subscription = {"url": receiver.url, "types": ["drift.*"]}
            secret = client.request("POST", "/v1/webhooks", json=subscription).json()["secret"]
            story = stories.live(client, folder / "stack", binary, env) if binary else stories.recorded(client)
            _show_webhook(receiver, secret, next(story))
            _show_store(client)
            for alert in story:
                _show_webhook(receiver, secret, alert)
            if keep:
                _keep_up(client)
                return
    click.echo("\n`driftlog demo --keep` leaves the daemon up, with its web pages.")
    click.echo("To use it on a stack of your own, run `driftlog serve` and paste the backend block that it prints.")


def _keep_up(client: Client) -> None:
    stories.heading("Loading recorded runs of the AWS provider")
    estate.load(client)
    click.echo(f"Open {client.url}/ui/ and sign in with the token below. For the commands, in another terminal:\n")
    click.echo(f"  export DRIFTLOG_URL={client.url} DRIFTLOG_TOKEN={client.token}\n")
    click.echo("Ctrl-C stops the daemon and deletes its data.")
    with contextlib.suppress(KeyboardInterrupt):
        while True:
            signal.pause()


def _installed_tool(folder: Path) -> str | None:
    try:
        return tool.find(os.environ, folder)
    except SetupError:
        if os.environ.get("DRIFTLOG_TERRAFORM"):
            raise
        return None


def _isolated_environment(folder: Path) -> dict[str, str]:
    """The user's own settings could point the demo at a real database or a real state."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("DRIFTLOG_", "TF_"))}
    return kept | {"XDG_STATE_HOME": str(folder / "client"), "CHECKPOINT_DISABLE": "1"}


def _show_webhook(receiver: Receiver, secret: str, alert: str) -> None:
    message, signature = receiver.verified(secret, alert)
    data = message["data"]
    click.echo(f"\nA webhook arrived, and its signature is verified: {printable(signature)}")
    summary = {"type": message["type"], "stack": data["stack"], "verdict": data["verdict"]}
    click.echo(f"  {as_json_text(summary | {'findings': [each['address'] for each in data['findings']]})}")


def _show_store(client: Client) -> None:
    stories.heading("The log (driftlog events)")
    for event in client.events():
        click.echo(event_line(event))
    stories.heading("The resources, projected from the log (GET /v1/resources)")
    resources = client.pages("/v1/resources", "resources", dict[str, object], {"stack": stories.STACK})
    click.echo(table(("ADDRESS", "ATTRIBUTES"), [(r["address"], as_json_text(r["attributes"])) for r in resources]))
    stories.heading("The stack (driftlog status)")
    click.echo("\n".join(status_lines(list(client.stacks()))))
