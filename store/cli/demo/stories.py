"""The demo's two stories. Each stops to yield the type of the alert that its last step should have raised."""

import subprocess
from collections.abc import Iterator, Mapping
from importlib.resources import files
from pathlib import Path
from textwrap import indent

import click
import msgspec

from store.cli.demo.estate import ROUTES
from store.cli.findings.fix import closing_lines, diff_lines, result_lines
from store.cli.findings.view import verdict_lines
from store.cli.runs.terminal import QuietTerminal
from store.cli.text import styled
from store.contract.findings import Judgement
from store.errors import SetupError
from store.fix.outcome import FixOutcome
from store.fix.run import fix
from store.pipeline import commands
from store.pipeline.outcome import Outcome, gate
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
resource "terraform_data" "release" {
  input = {
    version     = "1.4.2"
    deployed_at = timestamp()
  }
}
"""


def heading(text: str) -> None:
    click.echo(f"\n{styled(f'== {text}', bold=True)}")


def live(client: Client, folder: Path, binary: str, env: Mapping[str, str]) -> Iterator[str]:
    folder.mkdir()
    (folder / "backend.tf").write_text(_BACKEND.format(address=f"{client.url}/state/{STACK}"))
    signed_in = {**env, **backend.credentials(folder, client.token, env)}
    init = subprocess.run([binary, "init", "-input=false", "-no-color"], cwd=folder, env=signed_in, capture_output=True)
    if init.returncode != 0:
        raise SetupError(f"init failed, so try `driftlog demo --recorded`: {init.stderr.decode(errors='replace')}")

    job = Job(folder=folder, tool=binary, env=env, reporter=QuietTerminal())
    heading("1. A stack that applies without an error, and never converges")
    (folder / "main.tf").write_text(_RELEASE)
    click.echo(f"\n{indent(_RELEASE, '    ')}\n$ driftlog apply --auto-approve")
    _show_run("apply", commands.apply(client, job, auto_approve=True))
    yield "drift.detected"
    heading("2. A fix that a plan has proved")
    click.echo("\n$ driftlog fix --write")
    fixed = fix(client, job, write=True)
    _show_fix(fixed)
    if not fixed.written:
        raise SetupError(f"The demo's fix was not proved, so try `driftlog demo --recorded`. {fixed.problem or ''}")
    click.echo("\n$ driftlog check")
    _show_run("check", commands.check(client, job))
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
    heading("3. A fix that a plan has proved. Proving needs Terraform, so this is a recording, of another stack")
    click.echo(f"\n{indent(_RELEASE, '    ')}\n$ driftlog fix --write")
    _show_fix(msgspec.json.decode((files(__package__) / "recorded" / "fix.json").read_bytes(), type=FixOutcome))


def _replay(client: Client, *names: str) -> None:
    """Upload files that Terraform wrote. The last is the replan."""
    for name in names:
        route = "/v1/" + ROUTES[Path(name).stem.partition("-")[2]]
        click.echo(f"POST {route}?stack={STACK} < {name}")
        query = {"stack": STACK, "config": "recorded" if route == "/v1/plans" else None}
        reply = client.upload(route, query, (files(__package__) / "recorded" / name).read_bytes())
    judgement = convert(reply, Judgement)
    _show("apply", judgement, gate(judgement))


def _show_run(command: str, outcome: Outcome) -> None:
    if outcome.problem or outcome.judgement is None:
        raise SetupError(f"The demo's {command} did not finish, so try `driftlog demo --recorded`: {outcome.problem}")
    _show(command, outcome.judgement, outcome.exit_code)


def _show_fix(outcome: FixOutcome) -> None:
    click.echo("\n".join([*result_lines(outcome), "", *diff_lines(outcome), *closing_lines(outcome)]))


def _show(command: str, judgement: Judgement, exit_code: int) -> None:
    click.echo("\n".join(["", *verdict_lines(STACK, judgement), f"\n`driftlog {command}` exits {exit_code} on this."]))
