"""`driftlog watch`."""

import logging
import signal
import threading
from pathlib import Path

import click

from store.cli.options import fail_on_option
from store.cli.text import counted, table
from store.drift.severity_levels import Severity, headline, reaches, worst
from store.errors import SetupError
from store.pipeline.outcome import CLEAN, FAILED, UNSETTLED
from store.pipeline.uploads.client import Client
from store.private_files import cache_home
from store.settings import read_settings
from store.watch.orders import CheckResult
from store.watch.requests import FAILURES
from store.watch.watcher import Watcher


@click.command()
@click.option("--config", metavar="FILE", envvar="DRIFTLOG_CONFIG", type=Path, help="A TOML file of [[watch]] entries.")
@click.option(
    "--once",
    is_flag=True,
    help="Check each stack now, and exit: 0 if clean, 2 on drift or unapplied commits, 1 on a failure.",
)
@click.option("--forget", metavar="STACK", help="Tell the daemon that nothing checks this stack any more, and exit.")
@fail_on_option
def watch(config: Path | None, once: bool, forget: str | None, fail_on: Severity) -> int:
    """Run scheduled checks on this machine, for the daemon at DRIFTLOG_URL.

    DRIFTLOG_TOKEN needs the scope `record`, and `state:read` where the daemon is the backend.
    """
    if fail_on != "low" and not once:
        raise click.UsageError("--fail-on needs --once. To filter alerts, give a webhook a min_severity.")
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("httpx").setLevel(logging.WARNING)
    with Client.from_environment() as client:
        if forget:
            client.request("DELETE", "/v1/watches", {"stack": forget})
            click.echo(f"{forget} is no longer watched.")
            return CLEAN
        if config is None:
            raise click.UsageError("Name the file of [[watch]] entries with --config.")
        watcher = _watcher(client, config)
        for number in (signal.SIGINT, signal.SIGTERM):
            # From a thread, because the handler may have interrupted the holder of the watcher's own lock.
            signal.signal(number, lambda *_: threading.Thread(target=watcher.stop).start())
        if once:
            return _summarise(watcher.run_once(), fail_on)
        watcher.run()
    return CLEAN


def _watcher(client: Client, config: Path) -> Watcher:
    settings = read_settings(config)
    if not settings.watch:
        raise SetupError(f"{config} has no [[watch]] entry. To stop watching a stack, use --forget.")
    name = ascii(str(config.absolute()))[1:-1][-200:]
    return Watcher(client, settings, name=name, work_folder=cache_home() / "checks")


def _summarise(endings: dict[str, CheckResult | None], fail_on: Severity) -> int:
    click.echo(table(("STACK", "RESULT"), [(stack, _result(ending)) for stack, ending in endings.items()]))
    ended = [ending for ending in endings.values() if ending]
    if any(ending.result in FAILURES for ending in ended):
        return FAILED
    return UNSETTLED if any(_fails(ending, fail_on) for ending in ended) else CLEAN


def _fails(ending: CheckResult, fail_on: Severity) -> bool:
    if ending.only_findings:
        return any(reaches(it, fail_on) for it in ending.severities)
    return ending.unsettled


def _result(ending: CheckResult | None) -> str:
    if ending is None:
        return "skipped: it is locked, or another watcher is checking it"
    verdict = ending.verdict and headline(ending.verdict, len(ending.severities))
    if verdict and ending.severities:
        verdict += f" ({worst(ending.severities)})"
    if ending.unapplied_commits:
        return f"{verdict}, {counted(ending.unapplied_commits, 'unapplied commit')}"
    return ending.said or FAILURES.get(ending.result) or verdict or "skipped: it gave way to a real run"
