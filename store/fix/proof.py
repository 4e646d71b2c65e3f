"""What the plan of an edited copy proves: which findings are gone, and what it would newly create, change or destroy.

The edited copy is compared with the unedited one, because `path.cwd` and `abspath` make any copy differ from its
original.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from store.contract.findings import Finding, Judgement, Remedy
from store.fix.edits import Patch
from store.terraform.addresses import without_keys
from store.terraform.plan import Plan
from store.values.equality import same
from store.values.model import ABSENT, Unknown, Value, has_unknown, unmarked
from store.values.paths import Path, parse_path, place_of, render_path, value_at

_VERBS = {"delete": "destroy", "update": "change"}


class Work(NamedTuple):
    """A plan would do this to one resource or output."""

    action: str
    before: Value
    after: Value
    # It would also be imported or moved.
    arrives: bool = False

    def differs_at(self, path: Path) -> bool:
        if self.action not in ("update", "replace") or not path:
            return self.action not in ("no-op", "forget")
        after = value_at(self.after, path)
        return has_unknown(after) or not same(value_at(self.before, path), after)


class PlannedWork:
    def __init__(self, plan: Plan) -> None:
        changes = {f"{it.address} (deposed {it.deposed})" if it.deposed else it.address: it for it in plan.changes}
        self.work = {
            address: Work(
                it.change.action,
                unmarked(it.change.old()),
                unmarked(it.change.new()),
                it.change.importing is not None or it.previous_address not in ("", it.address),
            )
            for address, it in changes.items()
        }
        self.outputs = {
            f"output.{name}": Work(it.action, unmarked(it.old()), unmarked(it.new()))
            for name, it in plan.outputs.items()
        }
        self.invocations = set(plan.invocations)
        self.failed_checks = {check.address for check in plan.failed_checks}
        self.addresses = {*changes, *(it.address for it in plan.unchanged)}

    def at(self, address: str) -> Work | None:
        return self.work.get(address) or self.outputs.get(address)


class Baseline:
    """This holds the plan of the unedited copy, and how it differs from the plan that was judged."""

    def __init__(self, judged: PlannedWork, copy: PlannedWork, judgement: Judgement) -> None:
        self.plan = copy
        self._paths: dict[str, list[Path]] = {}
        for finding in judgement.findings:
            self._paths.setdefault(finding.address, []).append(parse_path(finding.path))
        # These values differ between any two plans, or between the copy and its original.
        self._unsteady: dict[str, set[Path]] = {}
        for address, work in copy.work.items():
            wanted = judged.work[address].after if address in judged.work else work.before
            self._unsteady[address] = set(_differences(wanted, work.after))
        self._unapplied = {it.address for it in judgement.unapplied}

    def shows(self, finding: Finding) -> bool:
        return finding.planned and self.plan.at(finding.address) is not None

    def is_gone(self, finding: Finding, edited: PlannedWork) -> bool:
        before, work = self.plan.at(finding.address), edited.at(finding.address)
        if before is None or not finding.planned:
            return False
        if work is None or not work.differs_at(()):
            return True
        path = parse_path(finding.path)
        if work.differs_at(path) or not before.differs_at(path):
            return False
        # The resource still changes. That is so only if something other than this finding accounts for it.
        others = (*self._paths[finding.address], *self._unsteady.get(finding.address, ()))
        return finding.address in self._unapplied or any(work.differs_at(other) for other in others if other)

    def harm(self, edited: PlannedWork, remedies: Sequence[Remedy], settling: Sequence[tuple[str, Patch]]) -> list[str]:
        """List what only the edited plan would do. `settling` has the resources whose patch needs one more apply."""
        unsettled = {address for address, _ in settling}
        forgotten = {it.address for it in remedies if it.action == "forget"}
        imported = {it.address for it in remedies if it.action == "import"}
        found = [f"invoke {address}" for address in sorted(edited.invocations - self.plan.invocations)]
        found += [f"fail {address}" for address in sorted(edited.failed_checks - self.plan.failed_checks)]
        for address, work in edited.work.items():
            old = self.plan.work.get(address)
            is_known_action = old is not None and (old.action, work.action) in {
                (work.action, work.action),
                ("replace", "update"),
            }
            if work.action == "read" or (work.action == "forget" and {address, without_keys(address)} & forgotten):
                continue
            if work.action == "create" and address not in self.plan.addresses and _declares(settling, address):
                continue  # The edit declares the resource that will hold the settled value.
            if work.arrives and not (old and old.arrives) and address not in imported:
                found.append(f"import or move {address}")
            elif work.action != "no-op" and not is_known_action:
                found.append(f"{_VERBS.get(work.action, work.action)} {address}")
            elif old and address not in unsettled:
                paths = self._new_values(address, old, work)
                found += [f"change {place_of(address, render_path(path))}" for path in paths]
        return found

    def new_outputs(self, edited: PlannedWork) -> list[str]:
        """An output follows an adopted value into the state, which changes no object."""
        return sorted(edited.outputs.keys() - self.plan.outputs.keys())

    def _new_values(self, address: str, old: Work, work: Work) -> Iterator[Path]:
        unsteady = self._unsteady[address]
        for path in _differences(work.before, work.after):
            if not any(path[:length] in unsteady for length in range(len(path) + 1)):
                wanted, now = value_at(old.after, path), value_at(work.after, path)
                if next(_differences(wanted, now, unless_unknown=True), None) is not None:
                    yield path


def _declares(settling: Sequence[tuple[str, Patch]], address: str) -> bool:
    header = 'resource "{}" "{}"'.format(*without_keys(address).split(".")[-2:]).encode()
    return any(header in edit.replacement for _, patch in settling for edit in patch.edits)


def _differences(left: Value, right: Value, path: Path = (), *, unless_unknown: bool = False) -> Iterator[Path]:
    """Yield the deepest paths that differ. With `unless_unknown`, an unknown on the left may become anything."""
    if isinstance(left, dict) and isinstance(right, dict):
        for name in sorted(left.keys() | right.keys()):
            inner = left.get(name, ABSENT), right.get(name, ABSENT)
            yield from _differences(*inner, (*path, name), unless_unknown=unless_unknown)
    elif isinstance(left, list) and isinstance(right, list) and len(left) == len(right):
        for at, inner in enumerate(zip(left, right, strict=True)):
            yield from _differences(*inner, (*path, at), unless_unknown=unless_unknown)
    elif isinstance(left, Unknown):
        if not (unless_unknown or isinstance(right, Unknown)):
            yield path
    elif not same(left, right):
        yield path
