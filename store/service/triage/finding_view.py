"""A finding as it may be shown: values filled in and redacted, and other stacks kept to those who may see them."""

from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from store.contract.findings import EventFinding, MuteSummary, OverwritingApply
from store.drift.findings import FindingValues
from store.drift.showing import ShownValues, shown_values
from store.events.envelope import iso
from store.events.tracked_findings import TrackedFinding
from store.events.types import ApplyRecorded, FindingRecord
from store.log.reading import events_at
from store.projections.findings import findings_by_id
from store.projections.projector import read_stacks
from store.service.access import Principal
from store.service.store import Store
from store.service.stored.finding_details import load_details, other_stacks, owner_of
from store.service.stored.secrets import Redactors
from store.service.stored.unmarked import with_missing_marks
from store.service.triage.fix_view import TriedFixes
from store.service.triage.mutes import Mutes, mute_summary
from store.terraform.schema import Schemas
from store.values.paths import place_of
from store.values.redaction import ELSEWHERE, Redactor
from store.values.text import ForeignName


def show_records(
    store: Store,
    by: Principal,
    records: list[tuple[str, FindingRecord]],
    details: dict[str, FindingValues] | None = None,
    tracked: Mapping[str, TrackedFinding] | None = None,
    mutes: Mutes | None = None,
) -> list[EventFinding]:
    """Fills in and redacts each record, which comes with its stack.

    `details` are for records whose values are in no blob of their own. `tracked` and `mutes` save reading them again.
    """
    if not records:
        return []
    of_open = {it.record.detail for it in (tracked or {}).values() if it.open}
    details, redactors = details or load_details(store, [it for _, it in records], of_open), Redactors(store, by)
    names = {name for name, _ in records}
    with store.database.read() as connection:
        tracked = tracked or findings_by_id(connection, (record.id for _, record in records))
        stacks = read_stacks(connection, names)
    stacks |= {name: store.stack_once_named(name) for name in names - stacks.keys()}
    redactors.expect(stacks.values())
    schemas = store.schemas_by_stack(stacks.values())
    mutes, shown = mutes or Mutes(store, schemas.keys()), []
    for name, record in records:
        stack = stacks[name].name
        detail = with_missing_marks(details[record.detail], record, schemas[stack])
        other = record.owner[0] if record.owner else ""
        redactor = redactors.of(stack, *sorted((other_stacks(detail) | {other}) - {""}))
        tried = TriedFixes(store, record, detail, tracked[record.id].fixes if record.id in tracked else {})
        values = shown_values(tried.values, redactor, may_read_state=by.has("state:read"))
        mute = mutes.covering(stack, record)
        finding = _event_finding(stack, record, values, mute_summary(mute) if mute else None, redactor)
        finding = _with_fixes(finding, tried, redactor, schemas[stack])
        shown.append(_without_owner(finding) if other and not by.sees(other) else finding)
    return shown


def overwriting_applies(store: Store, positions: Iterable[int | None]) -> dict[int, OverwritingApply]:
    """Returns each finding's `overwritten_by`, by the position of the apply's record."""
    if not (wanted := set(filter(None, positions))):
        return {}
    with store.database.read() as connection:
        events = events_at(connection, wanted)
    applies = {}
    for position, event in events.items():
        it = event.data_as(ApplyRecorded)
        applies[position] = OverwritingApply(
            apply=event.id, actor=event.actor, time=iso(event.time), run=it.run, commit=it.commit, url=it.url
        )
    return applies


def place(finding: EventFinding) -> str:
    return place_of(finding.address, finding.path)


def _event_finding(
    stack: str, record: FindingRecord, values: ShownValues, mute: MuteSummary | None, redactor: Redactor
) -> EventFinding:
    source = owner if isinstance(owner := owner_of(record), ForeignName) else record.source
    return EventFinding(
        id=record.id,
        stack=stack,
        address=redactor.address(record.address),
        path=redactor.address(record.path),
        cause=record.cause,
        status="muted" if mute else "open",
        certainty=record.certainty,
        rule=record.rule or None,
        severity=record.severity,
        severity_reason=redactor.address(record.severity_reason) or None,
        planned=record.planned,
        confirmed=record.confirmed,
        replaces=record.replaces,
        applies_survived=record.applies_survived,
        apply_again_helps=record.apply_again_helps,
        source=redactor.text((source,)) if source else None,
        root=record.root,
        location=record.location,
        resource_type=record.resource_type,
        provider=record.provider,
        evidence=list(record.evidence),
        muted=mute is not None,
        mute=mute,
        **values,
    )


def _with_fixes(finding: EventFinding, tried: TriedFixes, redactor: Redactor, schemas: Schemas) -> EventFinding:
    patch, refuted = tried.shown(redactor, schemas)
    remedies = [replace(it, id=known) for it, known in zip(finding.remedies, tried.advised_ids, strict=True)]
    certainty = "shown" if patch else finding.certainty
    return replace(finding, remedies=remedies, patch=patch, refuted=refuted, certainty=certainty)


def _without_owner(finding: EventFinding) -> EventFinding:
    """A conflict's words also tell what the other owner sets, and those of release 0.1 name it in plain text."""
    return replace(
        finding,
        route=[],
        remedies=[],
        patch=None,
        refuted=[],
        explanation=f"{finding.address} is also managed by {ELSEWHERE}, and each apply undoes the other's.",
        fix="Give the object one owner. Someone who may read both stacks can see which is the other.",
    )
