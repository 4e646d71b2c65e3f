"""What a plan will leave over, going by the stack's earlier findings."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from store.drift.causes import CAUSES
from store.drift.evidence import PriorFinding
from store.terraform.plan import Plan, ResourceChange
from store.terraform.schema import Schemas
from store.values.equality import same
from store.values.model import has_unknown
from store.values.paths import parse_path, value_at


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
