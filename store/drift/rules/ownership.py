"""`ownership-conflict`: two resources, in one stack or two, undo each other."""

from collections.abc import Iterator

from store.drift.changes.attribute_change import AttributeChange, Conclusion, alike
from store.drift.changes.blanks import is_blank, loosely
from store.drift.ownership.index import IndexedResource, terms
from store.terraform.schema import Shape
from store.values.model import Value, bare, has_sensitive
from store.values.pairing import pair_up, unmatched
from store.values.text import Text

CYCLE = " Each apply undoes the other's work: a cycle of period two."


def contested_value(change: AttributeChange) -> Conclusion | None:
    """What the plan removes or reverts is what another resource set."""
    if not change.comparison.rest or not (change.drifted or _was_contested(change) or change.write):
        return None
    if twin := twin_behind(change, change.before):
        text: Text = (
            f"{twin.name} manages the same object and last set {change.name} to ",
            change.quote(change.before),
            f"; {change.address} wants ",
            change.quote(change.wanted),
            f".{CYCLE}",
        )
        fix = f"Let one of {change.address} and {twin.name} own the object; drop the other with a removed block."
        return conflict(twin, text, fix, has_sensitive(change.at(twin.value)))
    for part in surplus(change.before, change.wanted, change.shape):
        for owner in change.context.ownership.owners(change.holder, change.path, part):
            if not owner.former and not _is_consumer(change, owner):
                text = ("The plan takes ", change.quote(part), f" out of {change.name}, but {owner.name} owns it")
                fix = f"Manage it in one place: in {change.name} of {change.address}, or in {owner.name}, not both."
                return conflict(owner, (*text, f" and will put it back.{CYCLE}"), fix, _is_secret(owner, part))
    return None


def twin_behind(change: AttributeChange, found: Value) -> IndexedResource | None:
    """Another resource for the same remote object, which set the value that was found."""
    write = next(change.context.writes(change.address), None)
    ours = write.apply if write else change.context.last_apply
    for holder in change.context.ownership.related(change.holder):
        if holder.former or not holder.is_same_object(change.holder) or not alike(change.at(holder.value), found):
            continue
        if holder.stack and (holder.position is None or ours is None or holder.position > ours.position):
            return holder
        if not holder.stack and _is_content(change, holder, found):
            return holder
    return None


def _is_content(change: AttributeChange, twin: IndexedResource, found: Value) -> bool:
    """Within a stack both have refreshed the same object, so the twin must also want what it found."""
    context = change.context
    entry = context.changes.get(twin.address)
    if entry and not alike(change.at(context.after(entry)), found):
        return False
    return context.configuration.origin(twin.address, change.path).written or is_blank(found)


def _was_contested(change: AttributeChange) -> bool:
    return change.earlier is not None and change.earlier.cause == "ownership-conflict"


def _is_consumer(change: AttributeChange, holder: IndexedResource) -> bool:
    """It has the value because it is set from this very attribute."""
    if holder.stack:
        return False
    references = change.context.configuration.origin(holder.address, ()).references
    return any(it.attribute[:1] == change.path[:1] and change.address.startswith(it.resource) for it in references)


def _is_secret(owner: IndexedResource, part: Value) -> bool:
    marked = [it for it in owner.value.values() if has_sensitive(it)] if isinstance(owner.value, dict) else []
    return not set(terms(part)).isdisjoint(terms(marked))


def surplus(value: Value, other: Value, shape: Shape | None) -> Iterator[Value]:
    """The parts of an attribute that the other side lacks, each small enough to be one resource."""
    value, other = bare(value), bare(other)
    if not isinstance(value, list):
        yield from [] if is_blank(value) else [value]
        return
    extra, missing = unmatched(value, other if isinstance(other, list) else [], loosely)
    pairing = pair_up(extra, missing)
    inner = shape.element if shape else None
    for element in pairing.removed:
        yield from _singly(_arguments(element, inner))
    for old, new in pairing.edited:
        if isinstance(old, dict) and isinstance(new, dict):
            lists = {name: new.get(name) for name, member in old.items() if isinstance(member, list)}
            gained: dict[str, Value] = {name: unmatched(_list(old[name]), _list(had))[0] for name, had in lists.items()}
            if not alike(old | lists, new) or any(gained.values()):
                yield from _singly(_arguments(old | gained if alike(old | lists, new) else old, inner))


def _singly(element: Value) -> list[Value]:
    """Services merge rules that differ only in their upstream, such as CIDR blocks. This takes them apart again."""
    if not isinstance(element, dict):
        return [element]
    lists = {name: it for name, it in element.items() if isinstance(it, list) and all(isinstance(x, str) for x in it)}
    rest = {name: member for name, member in element.items() if name not in lists}
    parts: list[Value] = [{**rest, name: [item]} for name, items in lists.items() for item in items]
    return parts or [element]


def _list(value: Value) -> list[Value]:
    return value if isinstance(value, list) else []


def _arguments(element: Value, shape: Shape | None) -> Value:
    if not isinstance(element, dict):
        return element
    computed = {name for name, member in shape.members.items() if member.computed_only} if shape else set()
    return {name: member for name, member in element.items() if name not in computed and not is_blank(member)}


def conflict(owner: IndexedResource, text: Text, fix: str, secret: bool = False) -> Conclusion:
    who = (owner.stack, owner.address)
    return Conclusion("ownership-conflict", text, (fix,), helps=False, source=owner.name, owner=who, secret=secret)
