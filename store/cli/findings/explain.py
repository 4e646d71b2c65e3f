"""`driftlog explain`: the daemon's diagnosis and redaction, on files."""

import hashlib
import os
import secrets
from collections.abc import Callable, Iterator
from datetime import UTC
from functools import partial
from pathlib import Path
from typing import TypeVar

import click
import msgspec

from store.cli.findings.inputs import STANDARD_INPUT, read_input
from store.cli.findings.markdown import findings_markdown
from store.cli.findings.view import failure_note, finding_lines, suppressed_lines, suppressed_note
from store.cli.text import as_json_text, counted, json_option, printable, styled
from store.contract.findings import (
    Finding,
    PlanExplanation,
)
from store.drift.evidence import State
from store.drift.findings import Diagnosis, Subject
from store.drift.judge import PlanJudgement
from store.drift.offline import Files, caveats, judge_files
from store.drift.showing import shown_checks, shown_suppressed, shown_values
from store.errors import UnreadableError
from store.pipeline.source.files import read_source
from store.provider_files import knowledge_with
from store.terraform.instance import read_instance, read_outputs
from store.terraform.plan import Plan, read_plan
from store.terraform.plan_secrets import plan_secrets
from store.terraform.schema import Schemas
from store.terraform.source import SourceFacts
from store.terraform.state import OUTPUTS, read_state_copy
from store.terraform.stream import read_apply
from store.terraform.unmarked import UnmarkedSecrets, writes_schema_marks
from store.values.redaction import Redactor
from store.values.secrets import SecretMatcher, secrets_in

T = TypeVar("T")


@click.command()
@click.argument("plan", metavar="PLAN.json")
@click.option("--applied", metavar="PLAN.json", help="The plan that was applied before this one.")
@click.option("--apply-log", metavar="STREAM", help="The output of `apply -json` for that plan.")
@click.option("--state", metavar="FILE", help="The state that the apply left.")
@click.option("--schema", metavar="FILE", help="The output of `providers schema -json`.")
@click.option(
    "--source", type=click.Path(exists=True, file_okay=False, path_type=Path), help="The root module's folder."
)
@click.option(
    "--provider-file",
    "provider_files",
    multiple=True,
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="A provider file of your own. Repeat it for more.",
)
@click.option("--suppressed", is_flag=True, help="Also list what was left out as noise, and by which rule.")
@json_option
@click.option("--markdown", is_flag=True, help="Print Markdown, for a pull request comment.")
def explain(
    *,
    plan: str,
    applied: str | None,
    apply_log: str | None,
    state: str | None,
    schema: str | None,
    source: Path | None,
    provider_files: tuple[Path, ...],
    suppressed: bool,
    as_json: bool,
    markdown: bool,
) -> None:
    """Say why a plan is not empty, with no daemon.

    PLAN.json is the output of `terraform show -json PLANFILE`. Any one file may be `-`, for standard input.
    """
    if as_json and markdown:
        raise click.UsageError("Choose one of --json and --markdown.")
    if suppressed and markdown:
        raise click.UsageError("--suppressed does not take --markdown.")
    if [plan, applied, apply_log, state, schema].count(STANDARD_INPUT) > 1:
        raise click.UsageError("Only one file can come from standard input.")
    known: set[str] = set()
    knowledge = knowledge_with(provider_files)
    schemas = _optional(schema, Schemas.read) or Schemas()
    schemas.unmarked = UnmarkedSecrets(knowledge.sensitive_paths)
    files = Files(
        read_input(plan, partial(_plan, schemas, known)),
        _optional(applied, partial(_plan, schemas, known)),
        _optional(apply_log, read_apply),
        _optional(state, partial(_state, schemas, known)),
        schemas,
        _source(source) if source else None,
        knowledge,
    )
    judgement = judge_files(files)
    redactor = Redactor(secrets.token_bytes(32), SecretMatcher(known))
    findings = [_offline_finding(found, files.plan, redactor) for found in judgement.findings.shown]
    left_out = shown_suppressed(judgement.suppressed, files.plan, schemas, redactor)
    answer = PlanExplanation(
        findings=findings,
        empty=files.plan.empty,
        changes=files.plan.counts(),
        notes=[
            *(f"{it.address}: {it.message}" for it in shown_checks(files.plan.failed_checks, redactor)),
            *caveats(files),
        ],
        suppressed=[msgspec.structs.replace(it, total=len(judgement.suppressed)) for it in left_out],
        failures=_failures(judgement, redactor),
    )
    if as_json:
        click.echo(as_json_text(answer))
    elif markdown:
        notes = [failure_note(answer.failures), suppressed_note(len(answer.suppressed), "--suppressed"), *answer.notes]
        click.echo(findings_markdown(findings, _title(files.plan, findings), " ".join(filter(None, notes))), nl=False)
    else:
        click.echo("\n".join(_lines(files.plan, answer, suppressed)))


def _optional(name: str | None, parse: Callable[[bytes], T]) -> T | None:
    return None if name is None else read_input(name, parse)


def _source(folder: Path) -> SourceFacts:
    if not any(file.name.endswith((".tf", ".tf.json", ".tofu", ".tofu.json")) for file in folder.iterdir()):
        raise UnreadableError(f"{folder}: this folder holds no Terraform files")
    return read_source(folder, os.environ.get("TF_DATA_DIR") or ".terraform")


def _plan(schemas: Schemas, known: set[str], body: bytes) -> Plan:
    plan = read_plan(body)
    if not plan.has_schema_marks:
        schemas.start_guessing()
    known.update(plan_secrets(plan, schemas))
    return plan


def _state(schemas: Schemas, known: set[str], body: bytes) -> State:
    _, file = read_state_copy(body)
    if file.form == "encrypted":
        raise UnreadableError("this is an encrypted OpenTofu state. Use the output of `tofu show -json`")
    if not writes_schema_marks(file.terraform_version, raw_state=file.form == "state"):
        schemas.start_guessing()
    state = {}
    for piece in file.pieces:
        if piece.who == OUTPUTS:
            known.update(secrets_in(read_outputs(bytes(piece.body))))
            continue
        instance = read_instance(piece.who, bytes(piece.body), schemas)
        known.update(secrets_in(instance.value))
        if not instance.deposed:
            state[instance.address] = instance
    return state


def _offline_finding(found: Diagnosis, plan: Plan, redactor: Redactor) -> Finding:
    seen = plan.timestamp.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ") if plan.timestamp else None
    values = shown_values(found.values, redactor, may_read_state=True)
    return Finding(
        id=_id(found.subject, redactor),
        stack="",
        address=redactor.address(found.address),
        path=redactor.address(found.path),
        cause=found.cause,
        status="open",
        certainty=found.certainty,
        rule=found.rule or None,
        severity=found.severity,
        severity_reason=redactor.address(found.severity_reason),
        planned=found.planned,
        replaces=found.replaces,
        apply_again_helps=found.apply_again_helps,
        source=found.source and redactor.address(found.source),
        root=_id(found.root, redactor) if found.root else None,
        location=found.location,
        resource_type=found.resource_type,
        provider=found.provider,
        first_seen=seen,
        last_seen=seen,
        open_since=seen,
        **values,
    )


def _id(subject: Subject, redactor: Redactor) -> str:
    """The ID is the same from run to run, and is made only of what is shown."""
    return hashlib.sha256("\0".join(map(redactor.address, subject)).encode()).hexdigest()[:16]


def _failures(judgement: PlanJudgement, redactor: Redactor) -> list[str]:
    """The errors' own words may quote a secret, so they are not shown."""
    return sorted({redactor.address(it.address) for it in judgement.failures})


def _title(plan: Plan, findings: list[Finding]) -> str:
    work = "is empty" if plan.empty else f"has {counted(len(plan.addresses()), 'change')}"
    return f"The plan {work}: {counted(len(findings), 'finding')}"


def _lines(plan: Plan, answer: PlanExplanation, with_suppressed: bool) -> Iterator[str]:
    yield styled(f"{_title(plan, answer.findings)}.", bold=True)
    yield from finding_lines(answer.findings)
    if with_suppressed:
        yield from ("", styled(f"Left out as noise: {counted(len(answer.suppressed), 'change')}.", bold=True))
        yield from suppressed_lines(answer.suppressed)
    elif answer.suppressed:
        yield from ("", suppressed_note(len(answer.suppressed), "--suppressed"))
    if answer.failures:
        yield from ("", styled(f"Warning: {failure_note(answer.failures)}", "yellow"))
    if answer.notes:
        yield from ("", "What these files leave open:", *(f"  - {printable(note)}" for note in answer.notes))
