"""The tool's errors as a report may publish them. A pull request has more readers than a job's log, and no masking."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from store.errors import DriftlogError
from store.pipeline.outcome import RunError
from store.pipeline.source.files import configuration_files
from store.pipeline.tools.plan_file import PlanFile
from store.pipeline.tools.process import Finished
from store.pipeline.tools.tool import Tool
from store.terraform.diagnostics import Diagnostic, errors_in
from store.terraform.error_secrets import ErrorSecrets
from store.terraform.plan import Plan, read_plan
from store.terraform.schema import Schemas
from store.terraform.source_secrets import Secrets, suspected_lines
from store.terraform.unmarked import UnmarkedSecrets, is_secret_name
from store.values.redaction import HIDDEN
from store.values.secrets import MIN_SECRET_LENGTH

MAX_ERRORS = 50
_HAS_SECRET_VARIABLE = re.compile(rb'\b(sensitive|ephemeral)"?\s*[=:]\s*true')
# The tool words these itself, and leaves out whatever is marked as sensitive.
_BY_THE_TOOL = re.compile(
    r"(pre|post)condition failed|^(Invalid (function argument|index|count|for_each)|Unsupported a)"
)
_NUMBERED = re.compile(r" *\d+: |    │ \S+ ")
_CREDENTIAL = re.compile(r"(?<=://)[^/\s@]+(?=@)")


def run_errors(tool: Tool, finished: Finished, plan_file: PlanFile | None = None) -> list[RunError]:
    found = errors_in(finished.output, finished.errors)[:MAX_ERRORS]
    if not found:
        return []
    try:
        plan = read_plan(plan_file.json) if plan_file else Plan()
        secrets = Secrets(plan, _given_secrets(tool.env, tool.arguments.values("var")))
    except DriftlogError:
        return [RunError(summary=HIDDEN, redacted=True) for _ in found]
    sources = (it or b"" for it in configuration_files(tool.folder).values())
    has_secrets = bool(Secrets(plan)) or any(map(_HAS_SECRET_VARIABLE.search, sources))
    schemas = Schemas(unmarked=UnmarkedSecrets(stated=lambda kind: ()))
    near = ErrorSecrets(plan, schemas, secrets.found_in, has_secrets=has_secrets)
    return [_published(error, secrets, near) for error in found]


def public_text(text: str, env: Mapping[str, str]) -> str:
    """This is for the words of another program, such as Terragrunt, which have no parts to tell apart."""
    secrets, lines = Secrets(Plan(), _given_secrets(env, ())), text.splitlines()
    suspected = suspected_lines(lines)
    return "\n".join(HIDDEN if at in suspected or secrets.found_in(line) else line for at, line in enumerate(lines))


def _given_secrets(env: Mapping[str, str], variables: Sequence[str]) -> Iterator[str]:
    """Credentials in the environment and in arguments are in no plan."""
    pairs = [*env.items(), *(it.partition("=")[::2] for it in variables)]
    return (value for name, value in pairs if is_secret_name(name) and len(value) >= MIN_SECRET_LENGTH)


def _published(error: Diagnostic, secrets: Secrets, near: ErrorSecrets) -> RunError:
    is_a_providers = bool(error.address) and not _BY_THE_TOOL.search(error.summary)
    headline = None
    if is_a_providers or secrets.found_in(f"{error.summary} {error.detail}"):
        headline = near.headline_in_place_of(error.address, error.summary, error.detail)
    shown = replace(
        error,
        summary=headline or _CREDENTIAL.sub(HIDDEN, error.summary),
        detail="" if headline else _CREDENTIAL.sub(HIDDEN, error.detail),
        address=HIDDEN if secrets.found_in(error.address) else error.address,
        source=tuple(_without_secret_lines(error.source, secrets, is_values=".tfvars" in error.location)),
    )
    return RunError(
        summary=shown.summary,
        address=shown.address or None,
        location=shown.location or None,
        detail=shown.detail,
        text=shown.text(),
        redacted=shown != error,
    )


def _without_secret_lines(lines: Sequence[str], secrets: Secrets, *, is_values: bool) -> Iterator[str]:
    """Any line of a variables file may set a secret."""
    suspected = suspected_lines(lines)
    for at, line in enumerate(lines):
        start = _NUMBERED.match(line)
        yield start[0] + HIDDEN if start and (is_values or at in suspected or secrets.found_in(line)) else line
