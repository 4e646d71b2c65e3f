"""The demo's two stories. Each stops to yield the type of the alert that its last step should have raised."""

import subprocess
from collections.abc import Iterator, Mapping
from importlib.resources import files
from pathlib import Path
from textwrap import indent

import click

from store.cli.demo.estate import ROUTES
from store.cli.findings.view import verdict_lines
from store.cli.runs.terminal import Terminal
from store.cli.text import styled
from store.contract.findings import Judgement
from store.errors import SetupError
from store.pipeline import commands
from store.pipeline.outcome import gate
from store.pipeline.session import Job
from store.pipeline.tools import backend
from store.pipeline.uploads.client import Client, convert

STACK = "demo/web"

_BACKEND = """\
terraform {{
  backend "http" {{
    address        = "{address}"
    lock_address   = "{address}"
    unlock_address = "{address}"
  }}
}}
"""
_RELEASE = """\
resource "terraform_data" "release" {{
  input = {{
    version     = "1.4.2"
    deployed_at = {deployed_at}
  }}
}}
"""


class _Progress(Terminal):
    def output(self, chunk: bytes) -> None:
        """Terraform's own diff would crowd out the story."""


def heading(text: str) -> None:
    click.echo(f"\n{styled(f'== {text}', bold=True)}")


def live(client: Client, folder: Path, binary: str, env: Mapping[str, str]) -> Iterator[str]:
    folder.mkdir()
    (folder / "backend.tf").write_text(_BACKEND.format(address=f"{client.url}/state/{STACK}"))
    signed_in = {**env, **backend.credentials(client.token, env)}
    init = subprocess.run([binary, "init", "-input=false", "-no-color"], cwd=folder, env=signed_in, capture_output=True)
    if init.returncode != 0:
        raise SetupError(f"init failed, so try `driftlog demo --recorded`: {init.stderr.decode(errors='replace')}")

    def apply(deployed_at: str) -> None:
        source = _RELEASE.format(deployed_at=deployed_at)
        (folder / "main.tf").write_text(source)
        click.echo(f"\n{indent(source, '    ')}\n$ driftlog apply --auto-approve")
        progress = _Progress()
        job = Job(folder=folder, tool=binary, env=env, reporter=progress)
        outcome = commands.apply(client, job, auto_approve=True)
        if outcome.problem or outcome.judgement is None:
            raise SetupError(f"The demo's apply did not finish, so try `driftlog demo --recorded`: {outcome.problem}")
        _show(outcome.judgement, outcome.exit_code)

    heading("1. A stack that applies without an error, and never converges")
    apply("timestamp()")
    yield "drift.detected"
    heading("2. The fix")
    apply('"2025-06-01T12:00:00Z"')
    yield "drift.resolved"


def recorded(client: Client) -> Iterator[str]:
    heading("1. An apply changes a token's policy. The provider also issues a new serial, which it had not planned")
    _replay(
        client, "00-schema.json", "01-state.json", "02-plan.json", "03-apply.jsonl", "04-state.json", "05-plan.json"
    )
    yield "drift.detected"
    heading("2. A second apply carries the new serial to the setting that uses it")
    _replay(client, "06-apply.jsonl", "07-state.json", "08-plan.json")
    yield "drift.resolved"


def _replay(client: Client, *names: str) -> None:
    """Upload files that Terraform wrote. The last is the replan."""
    for name in names:
        route = "/v1/" + ROUTES[Path(name).stem.partition("-")[2]]
        click.echo(f"POST {route}?stack={STACK} < {name}")
        query = {"stack": STACK, "config": "recorded" if route == "/v1/plans" else None}
        reply = client.upload(route, query, (files(__package__) / "recorded" / name).read_bytes())
    judgement = convert(reply, Judgement)
    _show(judgement, gate(judgement))


def _show(judgement: Judgement, exit_code: int) -> None:
    click.echo("\n".join(["", *verdict_lines(STACK, judgement), f"\n`driftlog apply` exits {exit_code} on this."]))
