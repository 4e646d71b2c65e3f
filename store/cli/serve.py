"""`driftlog serve`."""

import shlex
from contextlib import suppress
from pathlib import Path

import click
from msgspec.structs import replace

from store import daemon
from store.cli.location import with_settings
from store.cli.logs import log_as_json
from store.pipeline import local_token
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
@with_settings
def serve(settings: Settings, listen: str | None, tls_cert: Path | None, tls_key: Path | None) -> None:
    """Run the daemon.

    The admin token comes from DRIFTLOG_ADMIN_TOKEN, and the encryption key from DRIFTLOG_KEY. With SQLite, either
    is made if it is not set, and kept in a private file in the data folder.
    """
    log_as_json(settings.log_level)
    files = {name: str(path.absolute()) for name, path in (("cert", tls_cert), ("key", tls_key)) if path}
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
