"""Groups each finding under its root cause."""

from collections import defaultdict

from msgspec.structs import replace

from store.drift.findings import Diagnosis, Subject
from store.values.paths import parse_path

# A finding, and the address and top-level attribute of the change behind it.
Rooted = tuple[Diagnosis, tuple[str, str] | None]


def under_roots(found: list[Rooted]) -> list[Diagnosis]:
    """Order the findings so that each follows its root cause. Of several for one attribute, the first is kept."""
    unique: dict[Subject, Rooted] = {}
    for rooted in found:
        unique.setdefault(rooted[0].subject, rooted)
    roots = _roots(_parents(unique))
    families: dict[Subject, list[Diagnosis]] = defaultdict(list)
    for subject, (diagnosis, _) in unique.items():
        root = roots.get(subject, subject)
        families[root].append(diagnosis if root == subject else _following(diagnosis, unique[root][0]))
    ordered = sorted(families.values(), key=lambda family: not any(it.replaces for it in family))
    return [it for family in ordered for it in sorted(family, key=lambda it: (it.root is not None, not it.replaces))]


def _following(diagnosis: Diagnosis, root: Diagnosis) -> Diagnosis:
    helps = root.apply_again_helps if diagnosis.cause == "knock-on" else diagnosis.apply_again_helps
    return replace(diagnosis, root=root.subject, apply_again_helps=helps)


def _parents(unique: dict[Subject, Rooted]) -> dict[Subject, Subject]:
    by_attribute: dict[tuple[str, str], Subject] = {}
    by_address: dict[str, Subject] = {}
    # An attribute with no finding of its own is unknown because of the resource's weightiest change.
    for diagnosis, _ in sorted(unique.values(), key=lambda it: (it[0].cause != "plan-mismatch", not it[0].replaces)):
        by_address.setdefault(diagnosis.address, diagnosis.subject)
        if diagnosis.path:
            by_attribute.setdefault((diagnosis.address, str(parse_path(diagnosis.path)[0])), diagnosis.subject)
    parents = {}
    for subject, (diagnosis, follows) in unique.items():
        if follows is None:
            continue
        fallback = by_address.get(follows[0])
        loose = diagnosis.cause == "knock-on" or (fallback and unique[fallback][0].cause == "plan-mismatch")
        parent = by_attribute.get(follows) or (fallback if loose else None)
        if parent and parent != subject:
            parents[subject] = parent
    return parents


def _roots(parents: dict[Subject, Subject]) -> dict[Subject, Subject]:
    """Map each finding to its root cause, walking each chain once. A chain that loops ends where it closes."""
    roots: dict[Subject, Subject] = {}
    for start in parents:
        chain: dict[Subject, None] = {}
        current = start
        while current in parents and current not in roots and current not in chain:
            chain[current] = None
            current = parents[current]
        roots |= dict.fromkeys(chain, roots.get(current, current))
    return roots
