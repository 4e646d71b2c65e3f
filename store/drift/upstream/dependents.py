"""The work in a plan that follows from other work."""

from collections import defaultdict
from collections.abc import Collection

from store.terraform.addresses import without_keys
from store.terraform.configuration import Configuration
from store.terraform.plan import Change, Plan
from store.values.diff import diff
from store.values.model import has_unknown


def downstream(plan: Plan, addresses: Collection[str]) -> set[str]:
    """Return the plan's work on `addresses`, and the work that it has only because of them."""
    given = set(addresses)
    found = {it for it in plan.addresses() if it in given}
    found |= {entry.address for entry in plan.changes if entry.previous_address in given}
    if not given:
        return found
    needs = _needs(plan)
    waiting: dict[str, list[str]] = defaultdict(list)
    for address, parts in needs.items():
        for resource in set().union(*parts):
            waiting[resource].append(address)
    reached = {without_keys(address) for address in given | found}
    pending = list(reached)
    while pending:
        for address in waiting[pending.pop()]:
            if address not in found and all(not reached.isdisjoint(part) for part in needs[address]):
                found.add(address)
                if (resource := without_keys(address)) not in reached:
                    reached.add(resource)
                    pending.append(resource)
    return found


def _needs(plan: Plan) -> dict[str, list[set[str]]]:
    """Map each address to the resources that could be behind each of its reasons to change."""
    configuration = Configuration(plan.configuration)
    recorded = {resource.address: set(resource.depends_on) for resource in plan.prior}
    relevant = {without_keys(attribute.resource) for attribute in plan.relevant_attributes}
    changes = {it.address: it.change for it in plan.changes} | {f"output.{k}": it for k, it in plan.outputs.items()}
    needs = {}
    for address, change in changes.items():
        hidden = recorded.get(address, relevant)
        whole = _resources(configuration, address, (), hidden) | recorded.get(address, set())
        whole |= {reference.resource for reference in configuration.prerequisites(address).references}
        names = [] if address.startswith("output.") else _configured_changes(configuration, address, change)
        needs[address] = [_resources(configuration, address, (name,), hidden) for name in names] or [whole]
    return needs


def _configured_changes(configuration: Configuration, address: str, change: Change) -> set[str]:
    if change.action not in ("update", "replace"):
        return set()
    names = set()
    for difference in diff(change.old(), change.new()):
        name = str(difference.path[0]) if difference.path else ""
        origin, unknown = configuration.origin(address, (name,)), has_unknown(difference.after)
        if change.action == "replace" and not any(path[:1] == (name,) for path in change.forcing_paths):
            continue
        if (origin.written and not origin.constant) or not (unknown or name.endswith("_all")):
            names.add(name)
    return names


def _resources(configuration: Configuration, address: str, path: tuple[str, ...], hidden: set[str]) -> set[str]:
    origin = configuration.origin(address, path)
    return {reference.resource for reference in origin.references} | (hidden if origin.locals else set())
