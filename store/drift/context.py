"""The evidence for one plan, with the look-ups that the rules share. Each is built once, and only if a rule asks."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from propcache.api import cached_property

from store.drift.evidence import ApplyRecord, Evidence, PriorFinding, State
from store.drift.findings import RuleFailure, Subject
from store.drift.ownership.documented import DocumentedOwners
from store.drift.ownership.index import IndexedResource, OwnershipIndex, terms
from store.drift.ownership.names import identifiers
from store.drift.ownership.removals import Removals, Update
from store.drift.providers.knowledge import ResourceFacts
from store.drift.providers.patterns import names_of
from store.terraform.addresses import without_keys
from store.terraform.configuration import Configuration
from store.terraform.plan import Plan, PriorResource, ResourceChange
from store.terraform.plan_secrets import plan_secrets
from store.values.diff import diff
from store.values.equality import canonical, same
from store.values.model import UNKNOWN, Value, walk
from store.values.paths import Path, value_at
from store.values.secrets import SecretMatcher

if TYPE_CHECKING:
    from store.drift.upstream.links import Upstream

T = TypeVar("T")
_DATA = re.compile(r"(?:^|\.)data\.[^.]+\.")


@dataclass(frozen=True)
class Write:
    """This records what one apply did to one resource. What the history does not show is unknown."""

    apply: ApplyRecord
    fresh: bool
    before: Value
    planned: Value
    result: Value


def by_address(entries: list[ResourceChange]) -> dict[str, ResourceChange]:
    return {entry.address: entry for entry in entries if not entry.deposed}


class PlanContext:
    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self.plan = evidence.plan
        self.schemas = evidence.schemas
        self.changes = by_address(self.plan.changes)
        self.drift = by_address(self.plan.drift)
        self.last_apply = evidence.applies[0] if evidence.applies else None
        whole = evidence.previous is not None and evidence.previous.mode == "normal"
        last_whole = (evidence.previous, evidence.previous_position) if whole else evidence.before_refresh
        # The last plan that compared every resource with its source.
        self.last_plan, self.last_plan_position = last_whole or (None, 0)
        self.failures: list[RuleFailure] = []
        # Each cache keeps the object whose `id()` is its key, so that no other object can be given that ID.
        self._entries: dict[int, tuple[list[ResourceChange], dict[str, ResourceChange]]] = {}
        self._values: dict[tuple[int, bool], tuple[ResourceChange, Value]] = {}
        self._writes: dict[tuple[int, str], Write | None] = {}
        self._facts: dict[str, ResourceFacts] = {}

    def guarded(self, address: str, examine: Callable[[], Iterable[T]]) -> list[T]:
        """Run `examine`, and note any error that it raises.

        A rule that raises costs one resource its explanation, and never the record of a plan or its verdict.
        """
        try:
            if address and not self.evidence.tries_rules:
                raise RuntimeError("no rule is tried")
            return list(examine())
        except Exception as error:
            self.failures.append(RuleFailure(address, error))
            return []

    @cached_property
    def configuration(self) -> Configuration:
        return Configuration(self.plan.configuration, self.evidence.source)

    @cached_property
    def ownership(self) -> OwnershipIndex:
        return OwnershipIndex(self.evidence)

    @cached_property
    def documented(self) -> DocumentedOwners:
        return DocumentedOwners(self.evidence.knowledge, self.ownership)

    @cached_property
    def removals(self) -> Removals:
        return Removals(self._recent_updates())

    def _recent_updates(self) -> Iterator[Update]:
        for resource in self.plan.prior if self.last_apply else ():
            write = self.last_write(resource.address)
            if write and not write.fresh:
                written = write.result if write.planned is UNKNOWN else write.planned
                yield (
                    IndexedResource(resource.address, resource.type, write.before),
                    written,
                    resource.shape(self.schemas),
                )
        since = max(self.last_apply.position if self.last_apply else 0, self.evidence.previous_position)
        for it in self.evidence.neighbours:
            if it.before_apply is not None and (it.applied_position or 0) > since:
                yield (
                    IndexedResource("", it.type, it.before_apply, it.name),
                    it.applied,
                    None,
                )

    @cached_property
    def conflicts_by_owner(self) -> dict[str | None, PriorFinding]:
        return {it.source: it for it in self.evidence.earlier if it.cause == "ownership-conflict" and it.open}

    @cached_property
    def addresses_with_open_findings(self) -> set[str]:
        return {it.address for it in self.evidence.earlier if it.open}

    @cached_property
    def upstream(self) -> "Upstream":
        # It reads this context, so it is imported when it is first asked for.
        from store.drift.upstream.links import Upstream

        return Upstream(self)

    @cached_property
    def earlier(self) -> dict[Subject, PriorFinding]:
        return {(it.address, it.path): it for it in self.evidence.earlier}

    @cached_property
    def destroyed_ids(self) -> set[tuple[str, str]]:
        """Return the type and ID of each object that the plan destroys."""
        destroyed = (it for it in self.plan.changes if it.change.action == "delete")
        return {(it.type, canonical(_id(self.before(it)))) for it in destroyed}

    @cached_property
    def dependencies(self) -> dict[str, tuple[str, ...]]:
        return {resource.address: resource.depends_on for resource in self.plan.prior}

    @cached_property
    def refreshed(self) -> dict[str, PriorResource]:
        return {resource.address: resource for resource in self.plan.prior}

    def is_ignored(self, address: str, path: Path) -> bool:
        """Tell whether `ignore_changes` covers any part of the attribute. Only the source shows that."""
        names, source = names_of(path), self.evidence.source
        ignored = map(names_of, source.ignored(address) if source else ())
        return any(it[: len(names)] == names[: len(it)] for it in ignored)

    @cached_property
    def data_sources(self) -> dict[str, PriorResource]:
        return {resource.address: resource for resource in self.plan.data_sources}

    @cached_property
    def last_applied_terms(self) -> set[str]:
        """Return every string and number that the last apply wrote."""
        return set(terms([side for write in self._last_writes for side in (write.planned, write.result)]))

    @cached_property
    def last_applied_names(self) -> set[str]:
        """Return the names and IDs of the objects that the last apply changed or deleted."""
        sides = [side for write in self._last_writes for side in (write.before, write.planned, write.result)]
        sides += [self.before(entry) for entry in self.last_applied_resources.values() if entry.mode == "managed"]
        return {name.lower() for side in sides for name in identifiers(side)}

    @cached_property
    def _last_writes(self) -> list[Write]:
        last = self.last_apply
        if last is None:
            return []
        addresses = [it.address for it in last.plan.changes] if last.plan else last.state_after or ()
        writes = (self.write_in(last, address) for address in addresses if not _DATA.search(address))
        return [write for write in writes if write]

    @cached_property
    def last_applied_resources(self) -> dict[str, ResourceChange]:
        """Return one instance of each resource in the last applied plan, by its address without instance keys."""
        applied = self.last_apply.plan if self.last_apply else None
        return {without_keys(entry.address): entry for entry in reversed(applied.changes if applied else [])}

    @cached_property
    def _secrets(self) -> SecretMatcher:
        return SecretMatcher(plan_secrets(self.plan, self.schemas))

    def copies_secret(self, value: Value) -> bool:
        """Tell whether a value holds, perhaps unmarked, something that this plan marks as sensitive elsewhere."""
        return any(isinstance(part, str) and self._secrets.found_in(part) for part in walk(value))

    def before(self, entry: ResourceChange) -> Value:
        if (id(entry), False) not in self._values:
            self._values[id(entry), False] = entry, entry.before(self.schemas)
        return self._values[id(entry), False][1]

    def after(self, entry: ResourceChange) -> Value:
        if (id(entry), True) not in self._values:
            self._values[id(entry), True] = entry, entry.after(self.schemas)
        return self._values[id(entry), True][1]

    def facts(self, entry: ResourceChange) -> ResourceFacts:
        if entry.address not in self._facts:
            resource = self.after(self.changes.get(entry.address, entry)) or self.before(entry)
            kind = f"data.{entry.type}" if entry.mode == "data" else entry.type
            self._facts[entry.address] = self.evidence.knowledge.about(kind, resource)
        return self._facts[entry.address]

    def entry_in(self, entries: list[ResourceChange], address: str) -> ResourceChange | None:
        if id(entries) not in self._entries:
            self._entries[id(entries)] = entries, by_address(entries)
        return self._entries[id(entries)][1].get(address)

    def is_planned(self, address: str, path: Path) -> bool:
        entry = self.changes.get(address)
        if entry is None or entry.change.action in ("no-op", "read"):
            return False
        if entry.change.action not in ("update", "replace") or not path:
            return True
        return bool(diff(value_at(self.before(entry), path), value_at(self.after(entry), path)))

    def is_missing(self, address: str) -> bool:
        """Tell whether the state had the resource and the refresh did not find it."""
        drift = self.drift.get(address)
        if (drift and drift.change.action == "delete") or self.unlisted_before(address):
            return True
        # A refresh, or an apply that did not get to it, may have saved the loss to the state since.
        earlier = self.earlier.get((address, ""))
        return earlier is not None and earlier.open and earlier.cause == "deleted-outside"

    def stored(self, entry: ResourceChange) -> Value:
        """Return the resource as the state held it before this plan's refresh."""
        return self.unlisted_before(entry.address) or self.before(self.drift.get(entry.address, entry))

    def unlisted_before(self, address: str) -> Value:
        """Return the resource from the stack's state, for a plan whose format lists no drift."""
        instance = None if self.plan.lists_drift or not self.evidence.state else self.evidence.state.get(address)
        return instance.value if instance else None

    @property
    def drift_is_presumed(self) -> bool:
        """Tell whether a change must be presumed to be drift.

        That is so after an empty plan, when neither a list of drift nor a state can show it.
        """
        evidence = self.evidence
        return (
            not self.plan.lists_drift
            and evidence.state is None
            and evidence.converged is not None
            and evidence.comparable
        )

    @property
    def baseline(self) -> Plan | None:
        return self.evidence.converged or (self.last_apply.plan if self.last_apply else None)

    @property
    def last_apply_was_whole(self) -> bool:
        """Tell whether the last apply carried out a known, untargeted plan, so that what it left had no drift."""
        last = self.last_apply
        return bool(last and last.plan and last.succeeded is not False and not last.plan.targeted)

    def left_by_last_apply(self, address: str) -> Value:
        return (_in_state(self.last_apply.state_after, address) if self.last_apply else None) or UNKNOWN

    def writes(self, address: str) -> Iterator[Write]:
        """Yield what each apply did to the resource, newest first."""
        return (write for apply in self.evidence.applies if (write := self.write_in(apply, address)))

    def failed_at(self, address: str) -> bool:
        """Tell whether the last apply reported an error for this resource."""
        return self.last_apply is not None and self.last_apply.failed_at(address)

    def last_write(self, address: str) -> Write | None:
        """Return what the last apply did to the resource, unless an empty plan has followed it."""
        return self.write_in(self.last_apply, address) if self.last_apply and not self.evidence.converged else None

    def write_in(self, apply: ApplyRecord, address: str) -> Write | None:
        if (apply.position, address) not in self._writes:
            self._writes[apply.position, address] = self._write(apply, address)
        return self._writes[apply.position, address]

    def _write(self, apply: ApplyRecord, address: str) -> Write | None:
        if apply.plan is None:
            before, result = _in_state(apply.state_before, address), _in_state(apply.state_after, address)
            if result is None or result is UNKNOWN or same(before, result):
                return None
            return Write(apply, before is None or not same(_id(before), _id(result)), before, UNKNOWN, result)
        entry = self.entry_in(apply.plan.changes, address)
        if entry is None or entry.change.action not in ("create", "update", "replace"):
            return None
        result = _in_state(apply.state_after, address) or UNKNOWN
        if apply.succeeded is False and not self._wrote_despite_failure(apply, entry, result):
            return None
        return Write(apply, entry.change.action != "update", self.before(entry), self.after(entry), result)

    def _wrote_despite_failure(self, apply: ApplyRecord, entry: ResourceChange, result: Value) -> bool:
        """Tell whether an apply that failed still wrote this resource."""
        if apply.log and apply.log.completed.get(entry.address, "delete") != "delete":
            return True
        if result is not UNKNOWN:
            return not same(result, self.before(entry))
        if entry.change.action == "update" and apply is self.last_apply:
            now = self.changes.get(entry.address) or self.entry_in(self.plan.unchanged, entry.address)
            errored = apply.failed_at(entry.address)
            return errored and now is not None and not same(self.stored(now), self.before(entry))
        return entry.change.action == "create" and entry.address in self.refreshed

    def provider_move(self, provider: str) -> str | None:
        """Describe the provider's change of version since the baseline plan, if there was one."""
        short = provider.rsplit("/", 1)[-1]
        for name, version in self.evidence.providers.items():
            was = self.evidence.baseline_providers.get(name)
            if name.rsplit("/", 1)[-1] == short and was not in (None, version):
                return f"{name} {was} -> {version}"
        return None


def _in_state(state: State | None, address: str) -> Value:
    if state is None:
        return UNKNOWN
    instance = state.get(address)
    return instance.value if instance else None


def _id(value: Value) -> Value:
    return value.get("id") if isinstance(value, dict) else None
