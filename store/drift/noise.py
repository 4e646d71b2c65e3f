"""Recognises the harmless changes that a refresh finds in a healthy stack. Each rule says why one is left out.

A change here runs from the value found (`before`) to the one expected (`after`), as a plan that reverted it would.
"""

from collections.abc import Callable, Sequence

from store.drift.changes.access import widening
from store.drift.changes.attribute_change import AttributeChange
from store.drift.changes.blanks import alike, is_blank, is_zero, without_blanks
from store.drift.changes.paths import shape_at, without_computed
from store.drift.context import Write
from store.drift.equivalence.compare import compare
from store.drift.equivalence.documents import read_json
from store.drift.equivalence.traits import words
from store.drift.findings import SuppressedChange
from store.drift.ownership.strays import strays_in
from store.drift.providers.patterns import names_of
from store.drift.rules.alterations import is_masked
from store.drift.rules.documented import default_found
from store.drift.rules.ownership import twin_behind
from store.values.model import ABSENT, UNKNOWN, bare, has_unknown
from store.values.paths import Key, render_path


def _unset(change: AttributeChange) -> str | None:
    if alike(change.before, change.after):
        return "Null, absent and empty are the same."
    found = without_blanks(change.before, zeros=True)
    if is_blank(change.after) and found is None and not isinstance(change.path[-1], Key) and not change.origin.exact:
        return "The provider stores 0 or false for a value that was never set."
    return None


def _computed(change: AttributeChange) -> str | None:
    root = change.entry.shape(change.context.schemas)
    shapes = (shape_at(root, change.path[:depth]) for depth in range(1, len(change.path) + 1))
    inside = change.shape and alike(*(without_computed(it, change.shape) for it in (change.before, change.after)))
    if (inside or any(it and it.computed_only for it in shapes)) and not change.stated("shows_outside_change"):
        return "Only the provider sets it."
    return None


def _moves_by_itself(change: AttributeChange) -> str | None:
    entry = change.stated("changes_on_its_own")
    return entry.why if entry and not _has_unowned_grant(change) else None


def _has_unowned_grant(change: AttributeChange) -> bool:
    """Tell whether access was granted that none of the attached resources accounts for."""
    if not (change.stated("grants") and change.context.documented.children(change.indexed, change.path)):
        return False
    return bool(strays_in(change).gained)


def _service_default(change: AttributeChange) -> str | None:
    if not all(is_zero(leaf.wanted) for leaf in change.leaves):
        return None
    entry = default_found(change) or change.stated("filled_in")
    return entry.why if entry and (entry.default is not None or _is_first_read(change)) else None


def _unreadable(change: AttributeChange) -> str | None:
    entry = change.stated("never_read_back")
    if entry and all(is_zero(leaf.found) for leaf in change.leaves):
        return entry.why
    return "It reads back masked." if is_masked(change.comparison.rest) else None


def _same_meaning(change: AttributeChange) -> str | None:
    found, expected = (without_computed(it, change.shape) for it in (change.before, change.after))
    moved = change.context.provider_move(change.entry.provider_name) is not None
    comparison = compare(found, expected, change.traits(read_back=not (moved or _provider_accepts(change))))
    return f"It differs only in {' and '.join(comparison.rules)}." if comparison.equivalent else None


def _provider_accepts(change: AttributeChange) -> bool:
    """Tell whether the provider takes the two values as equal.

    If the plan leaves a configured value alone, either that is so or `ignore_changes` covers it.
    """
    if not change.origin.written or not _plan_leaves(change):
        return _is_first_read(change)
    if change.context.evidence.source is not None:
        return not change.context.is_ignored(change.address, change.written_path)
    found = bare(change.before)
    return _is_first_read(change) or (isinstance(found, str) and read_json(found) is not None)


def _plan_leaves(change: AttributeChange) -> bool:
    return change.context.plan.mode == "normal" and not change.context.is_planned(change.address, change.path)


def _as_configured(change: AttributeChange) -> str | None:
    context, origin = change.context, change.origin
    write = next(context.writes(change.address), None)
    # Under an unchanged source, what was last applied is what the configuration says.
    is_unchanged = context.evidence.comparable and context.evidence.source is None and not _was_passed_over(change)
    asked = change.at(write.planned) if write and (is_unchanged or origin.literal is ABSENT) else origin.literal
    is_stated = origin.written and not (is_blank(asked) or has_unknown(asked))
    if is_stated and compare(change.before, asked, change.traits(read_back=True)).equivalent:
        return "It is now what the configuration says."
    if write and is_blank(change.before) and is_blank(change.at(write.planned)) and _took_out(change, write):
        return "An apply asked for it to be taken out, and now it has been."
    if not origin.written or origin.constant or not _plan_leaves(change):
        return None
    if context.evidence.source is not None:
        follows = origin.exact and not context.is_ignored(change.address, change.written_path)
    else:
        follows = not context.evidence.comparable or _was_passed_over(change)
    return "It is set from an expression, and the plan has no change for it." if follows else None


def _took_out(change: AttributeChange, write: Write) -> bool:
    return write.planned is not UNKNOWN and alike(change.at(write.before), change.after)


def _new_in_provider(change: AttributeChange) -> str | None:
    moved = change.context.provider_move(change.entry.provider_name)
    if is_zero(change.after) and (moved or (bare(change.after) is ABSENT and not isinstance(change.path[-1], Key))):
        return "The provider's new version reads it, and the old one did not."
    return None


def _owned(change: AttributeChange) -> str | None:
    twin = twin_behind(change, change.before)
    if twin is not None and twin.last_write:
        return "A resource in another stack manages the same object, and set it."
    strays = strays_in(change)
    if strays.owned and not (strays.gained or strays.lost):
        return strays.entry.why if strays.entry else "Other resources own all that differs."
    return None


def _mirrored(change: AttributeChange) -> str | None:
    """Recognise a block that mirrors another resource, such as `versioning`, whose flags cannot be matched by value."""
    if change.origin.written or len(change.path) < 2 or isinstance(change.path[-1], Key):
        return None
    named, own = set(words(str(change.path[0]))), set(words(change.entry.type))
    relatives = change.context.ownership.related(change.indexed)
    if any(named <= set(words(it.type)) - own for it in relatives):
        return "A resource that is attached to this one manages the block, and reports its own drift."
    return None


def _first_read(change: AttributeChange) -> str | None:
    """Recognise a value that the first refresh filled in.

    An apply may return before the service has set everything, such as the address that it assigns.
    """
    scalar = not isinstance(bare(change.before), list | dict) and not isinstance(change.path[-1], Key)
    fillable = change.shape is None or change.shape.computed or change.after is None
    if not (scalar and fillable and is_blank(change.after)) or change.origin.written or widening(change):
        return None
    return (
        "The configuration leaves it to the service, and this is its first value." if _is_first_read(change) else None
    )


def _no_schema(change: AttributeChange) -> str | None:
    """Recognise a change that may be to a computed value.

    Without a schema, only what is configured, tags, and lists of blocks such as rules are known to be settable.
    """
    if change.entry.shape(change.context.schemas) is not None or change.stated("shows_outside_change"):
        return None
    sides = (bare(change.before), bare(change.after))
    blocks = any(isinstance(side, list) and any(isinstance(it, dict) for it in side) for side in sides)
    written = change.context.configuration.origin(change.address, change.written_path[:1]).written
    guarded = any(change.facts.first(fact, names_of(change.path)) for fact in ("grants", "protects"))
    if written or blocks or guarded or change.path[0] in ("tags", "labels"):
        return None
    return "It is not configured, and without the provider's schema nothing shows that it can be set."


def _is_first_read(change: AttributeChange) -> bool:
    """Tell whether this is the value's first read since an apply wrote it or a related resource.

    It also counts if the last plan saw this very change and let it pass.
    """
    context, evidence = change.context, change.context.evidence
    if evidence.previous is None or _was_passed_over(change):
        return True
    if not evidence.applied_since_previous:
        return False
    near = (change.address, *(it.address for it in context.ownership.related(change.indexed) if not it.foreign))
    since = (it for it in evidence.applies if it.position > evidence.previous_position)
    return any(apply.plan is None or context.write_in(apply, address) for apply in since for address in near)


def _was_passed_over(change: AttributeChange) -> bool:
    previous = change.context.evidence.previous
    seen = change.context.entry_in(previous.drift, change.address) if previous else None
    is_open = change.earlier is not None and change.earlier.open
    return seen is not None and not is_open and alike(change.at(change.context.after(seen)), change.before)


RULES: Sequence[tuple[str, Callable[[AttributeChange], str | None]]] = (
    ("unset", _unset),
    ("computed", _computed),
    ("moves-by-itself", _moves_by_itself),
    ("documented-default", _service_default),
    ("unreadable", _unreadable),
    ("respelt", _same_meaning),
    ("as-configured", _as_configured),
    ("new-in-provider", _new_in_provider),
    ("owned-elsewhere", _owned),
    ("mirrored", _mirrored),
    ("first-read", _first_read),
    ("no-schema", _no_schema),
)


def noise(change: AttributeChange) -> SuppressedChange | None:
    reasons = ((name, rule(change)) for name, rule in RULES)
    return next((left_out(change, name, reason) for name, reason in reasons if reason), None)


def left_out(change: AttributeChange, rule: str, reason: str) -> SuppressedChange:
    return SuppressedChange(change.address, render_path(change.path), rule, reason)
