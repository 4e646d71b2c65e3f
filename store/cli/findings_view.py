"""Verdicts and findings as text."""

from collections.abc import Iterator, Sequence

from store.cli.text import as_json_text, counted, printable, short_time, styled
from store.pipeline.replies import Finding, Judgement

MAX_VALUE_LENGTH = 200  # `--json` has the whole value.
_COLOURS = {"converged": "green", "not-converged": "red", "external-drift": "red", "apply-failed": "red"}
_APPLY_AGAIN = {True: "Applying again will help.", False: "Applying again will not help.", None: ""}


def verdict_lines(stack: str, judgement: Judgement) -> Iterator[str]:
    verdict = styled(f"{stack}: {judgement.verdict}", _COLOURS.get(judgement.verdict, "yellow"), bold=True)
    yield f"{verdict}. {printable(judgement.reason)}".rstrip()
    yield from finding_lines(judgement.findings)


def warning_lines(judgement: Judgement) -> Iterator[str]:
    for warning in judgement.warnings:
        yield styled(f"Warning: {_place(warning.address, warning.path)}: {warning.message}", "yellow")


def finding_lines(findings: Sequence[Finding]) -> Iterator[str]:
    """Each root, with what follows from it indented below."""
    roots = {finding.id for finding in findings if finding.root is None}
    followers: dict[str | None, list[Finding]] = {}
    for finding in findings:
        followers.setdefault(finding.root if finding.root in roots else None, []).append(finding)
    for root in followers.get(None, []):
        yield ""
        yield from (f"  {line}" for line in _describe(root))
        for follower in followers.get(root.id, []):
            yield from (f"      {line}" for line in _describe(follower))


def _describe(finding: Finding) -> Iterator[str]:
    notes = [
        finding.cause,
        "forces replacement" if finding.replaces else "",
        "" if finding.planned else "not in the plan",
        "" if finding.status == "open" else finding.status,
    ]
    place = styled(_place(finding.address, finding.path), bold=True)
    yield f"{place}  {styled(', '.join(filter(None, notes)), 'yellow')}"
    survived = finding.applies_survived
    history = [
        f"Finding {finding.id}, first seen {short_time(finding.first_seen)}.",
        f"It has survived {counted(survived, 'apply', 'applies')}." if survived else "",
        _APPLY_AGAIN[finding.apply_again_helps],
    ]
    details = [
        f"{_value(finding.before)} -> {_value(finding.after)}"
        if finding.path or finding.before != finding.after
        else "",
        finding.explanation,
        finding.source and f"Source: {finding.source}",
        finding.location and f"At: {finding.location}",
        finding.fix and f"Fix: {finding.fix}",
        " ".join(filter(None, history)),
    ]
    yield from (f"  {printable(detail)}" for detail in details if detail)


def _place(address: str, path: str) -> str:
    return f"{address}{'.' if path and not path.startswith('[') else ''}{path}"


def _value(value: object) -> str:
    text = _spell(value)
    return text if len(text) <= MAX_VALUE_LENGTH else f"{text[:MAX_VALUE_LENGTH]}... ({len(text)} characters)"


def _spell(value: object) -> str:
    match value:
        case {"unknown": True, **rest} if not rest:
            return "(known after apply)"
        case {"absent": True, **rest} if not rest:
            return "(absent)"
        case {"sensitive": True, "fingerprint": str(fingerprint)}:
            return f"(sensitive {fingerprint[:8]})"
        case dict():
            return "{" + ", ".join(f"{as_json_text(key)} = {_spell(item)}" for key, item in value.items()) + "}"
        case list():
            return "[" + ", ".join(map(_spell, value)) + "]"
    return as_json_text(value)
