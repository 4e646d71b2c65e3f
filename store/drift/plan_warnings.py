"""What a plan will leave over, and which accepted values it would change, going by the stack's earlier findings."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from store.drift.causes import CAUSES
from store.drift.changes.blanks import alike, is_blank, loosely
from store.drift.evidence import PriorFinding
from store.drift.findings import FindingValues
from store.drift.upstream.source_facts import volatile_calls
from store.terraform.addresses import without_keys
from store.terraform.configuration import Configuration
from store.terraform.plan import Plan, ResourceChange
from store.terraform.schema import Schemas
from store.terraform.source import SourceFacts
from store.values.equality import same
from store.values.model import ABSENT, Unknown, Value, bare, has_unknown
from store.values.pairing import unmatched
from store.values.paths import parse_path, step_name, value_at


@dataclass(frozen=True)
class Leftover:
    address: str
    path: str
    message: str


def leftovers(plan: Plan, schemas: Schemas, earlier: Iterable[PriorFinding]) -> Iterator[Leftover]:
    writes = {it.address: it for it in plan.changes if it.change.action in ("create", "update", "replace")}
    for finding in earlier:
        if not finding.planned:
            continue
        if finding.cause == "late-computed":
            message = _computed_late(finding, writes, schemas)
        else:
            message = _never_converges(finding, writes.get(finding.address), schemas)
        if message:
            yield Leftover(finding.address, finding.path, message)


def volatile_writes(plan: Plan, schemas: Schemas, source: SourceFacts) -> Iterator[Leftover]:
    """Yield the attributes that the plan writes from a call such as `timestamp()`. It needs no history."""
    seen: set[str] = set()
    for entry in plan.changes:
        if entry.mode != "managed" or entry.change.action not in ("create", "update", "replace"):
            continue
        declared = source.at(entry.address)[1]
        if declared is None or (resource := without_keys(entry.address)) in seen:
            continue
        seen.add(resource)
        ignored = {step_name(path[0]) if path else None for path in source.ignored(entry.address)}
        for name in () if None in ignored else sorted(declared.members.keys() - ignored):
            call = next(volatile_calls(source, entry.address, (name,)), None)
            value = value_at(entry.after(schemas), (name,)) if call else ABSENT
            # A call in the branch that a condition did not take leaves the value known.
            if call and has_unknown(value):
                yield Leftover(
                    entry.address,
                    name,
                    f"This is set from {call.function}() at {call.location}, which gives a new value on every plan."
                    " Expect it never to converge.",
                )


def _computed_late(finding: PriorFinding, writes: Mapping[str, ResourceChange], schemas: Schemas) -> str | None:
    source = finding.source or ""
    cuts = (at for at, character in enumerate(source) if character == ".")
    upstream = next((writes[source[:at]] for at in cuts if source[:at] in writes), None)
    if upstream is None or upstream.change.action != "update":
        return None
    path = parse_path(source[len(upstream.address) :])
    if not same(value_at(upstream.before(schemas), path), value_at(upstream.after(schemas), path)):
        return None
    return (
        f"This plan updates {upstream.address} and keeps {source}, but an earlier update changed that unannounced."
        " Expect this attribute to need a second apply, which `driftlog apply --converge 1` makes."
    )


def _never_converges(finding: PriorFinding, entry: ResourceChange | None, schemas: Schemas) -> str | None:
    if entry is None or not CAUSES[finding.cause].perpetual:
        return None
    path = parse_path(finding.path)
    before, after = value_at(entry.before(schemas), path), value_at(entry.after(schemas), path)
    # Another value may be the very fix. An unknown says nothing once its fault has been resolved.
    if same(before, after) or not same(after, finding.after) or (has_unknown(after) and not finding.open):
        return None
    replaced = ", and replace the resource again" if entry.change.action == "replace" else ""
    return f"This value never converged before ({finding.cause}). Expect the next plan to change it again{replaced}."


class AcceptedValues:
    """This finds the accepted values that a plan would change.

    It reads only the plan's changes, because a value that was saved to the state is in no plan's drift.
    """

    def __init__(self, plan: Plan, schemas: Schemas, *, refreshed: bool) -> None:
        self._plan, self._schemas, self._refreshed = plan, schemas, refreshed
        writes = [it for it in plan.changes if it.change.action in ("create", "update", "replace", "delete")]
        self._writes = {name: it for it in writes if not it.deposed for name in (it.previous_address, it.address)}

    @cached_property
    def _configuration(self) -> Configuration:
        return Configuration(self._plan.configuration)

    def would_change(self, address: str, rendered_path: str, finding: FindingValues, *, planned: bool) -> bool:
        if (entry := self._writes.get(address)) is None:
            return False
        accepted, expected = (finding.before, finding.after) if planned else (finding.after, finding.before)
        path, action = parse_path(rendered_path), entry.change.action
        if not path:
            return is_blank(accepted) == (action == "create")
        if action == "create":
            return False
        # A plan that did not refresh writes without having seen what is there.
        before = value_at(entry.before(self._schemas), path) if self._refreshed else accepted
        after = value_at(entry.after(self._schemas), path)
        # Many providers plan every computed attribute as unknown in an update, and then leave it as it is.
        is_computed = action == "update" and isinstance(bare(after), Unknown) and not planned
        if is_computed and not self._configuration.origin(entry.address, path).written:
            return False
        return _loses(bare(accepted), bare(expected), bare(before), bare(after), deleted=action == "delete")


def _loses(accepted: Value, expected: Value, before: Value, after: Value, *, deleted: bool) -> bool:
    """Tell whether the plan undoes an accepted change.

    In a collection, only the elements that came or went were accepted.
    """
    if isinstance(before, list) and all(
        isinstance(it, list | Unknown) or is_blank(it) for it in (accepted, expected, after)
    ):
        old, new, kept = (it if isinstance(it, list) else [] for it in (expected, accepted, after))
        removed, added = unmatched(old, new, loosely)
        if removed or added:
            lost, gained = ({loosely(it) for it in side} for side in unmatched(before, kept, loosely))
            return not (lost.isdisjoint(map(loosely, added)) and gained.isdisjoint(map(loosely, removed)))
    return alike(before, accepted) and not (is_blank(accepted) if deleted else alike(after, accepted))
