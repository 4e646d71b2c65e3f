"""`driftlog serve`."""

import json
import logging
import os
import shlex
import traceback
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import click
from msgspec.structs import replace

from store import daemon
from store.cli.admin.location import with_settings
from store.pipeline.uploads import credentials as local_token
from store.settings import Settings

_FIRST_START = """
Paste this into a stack's configuration, with the stack's own name in place of my-stack:

  terraform {{
    backend "http" {{
      address        = "{url}/state/my-stack"
      lock_address   = "{url}/state/my-stack"
      unlock_address = "{url}/state/my-stack"
      username       = "driftlog"
    }}
  }}

Then, in that folder:

  export DRIFTLOG_URL={url}
  export {credentials}
  terraform init
  driftlog apply --stack my-stack

If the stack already has a state, move it in with `terraform init -migrate-state`. Or leave it in its backend: paste
nothing, and run only the last command.
"""


@click.command()
@click.option("--listen", metavar="HOST:PORT", help="Where to listen.  [default: 127.0.0.1:8750]")
@click.option("--tls-cert", metavar="FILE", type=Path, help="Serve TLS with this PEM certificate and its chain.")
@click.option("--tls-key", metavar="FILE", type=Path, help="The certificate's private key.")
@click.option("--public-url", metavar="URL", envvar="DRIFTLOG_PUBLIC_URL", help="The address that people use.")
@with_settings
def serve(
    settings: Settings, listen: str | None, tls_cert: Path | None, tls_key: Path | None, public_url: str | None
) -> None:
    """Run the daemon.

    The admin token comes from DRIFTLOG_ADMIN_TOKEN, and the encryption key from DRIFTLOG_KEY. With SQLite, either
    is made if it is not set, and kept in a private file in the data folder.
    """
    log_as_json(settings.log_level)
    files = {name: str(path.absolute()) for name, path in (("cert", tls_cert), ("key", tls_key)) if path}
    proxy = os.environ.get("DRIFTLOG_EGRESS_PROXY", "").strip() or settings.egress.proxy
    public_url = (public_url or "").strip() or settings.public_url
    settings = replace(settings, public_url=public_url, egress=replace(settings.egress, proxy=proxy))
    daemon.run(replace(settings, listen=listen or settings.listen, tls=replace(settings.tls, **files)), _announce)


def _announce(started: daemon.Started) -> None:
    click.echo(f"driftlog is listening on {started.url}, with its data in {started.database}")
    credentials = 'DRIFTLOG_TOKEN="$DRIFTLOG_ADMIN_TOKEN" TF_HTTP_PASSWORD="$DRIFTLOG_ADMIN_TOKEN"'
    if started.token_file:
        click.echo(f"The admin token is in {started.token_file}")
        credentials = f'TF_HTTP_PASSWORD="$(cat {shlex.quote(str(started.token_file))})"'
        # A daemon with no home folder still serves. Its clients then need DRIFTLOG_TOKEN.
        with suppress(OSError, RuntimeError):
            local_token.remember(started.url, started.token_file)
    click.echo(f"Its web pages are at {started.url}/ui/ (sign in with a token)")
    if started.is_new:
        click.echo(_FIRST_START.format(url=started.url, credentials=credentials))


# These speak of every request or migration check, with URLs.
_TALKATIVE = ("alembic", "httpx", "httpcore", "asyncio")


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info and record.exc_info[1]:
            line["exception"] = _where(record.exc_info[1])
        return json.dumps(line, default=str)


def _where(error: BaseException) -> str:
    """Its type and frames. Its message is left out, for that may quote a value."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    frames = "".join(traceback.format_tb(error.__traceback__, limit=-20))
    return f"Traceback (most recent call last):\n{frames}{type(error).__name__}"


def log_as_json(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    logging.basicConfig(level=level.upper(), handlers=[handler])
    logging.captureWarnings(True)
    for name in _TALKATIVE:
        logging.getLogger(name).setLevel(logging.WARNING)
