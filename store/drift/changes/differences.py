"""Decides which of a resource's differences are findings, and which only follow from those."""

from collections.abc import Iterator

from store.drift.changes.attribute_change import AttributeChange
from store.drift.changes.blanks import alike, is_blank, is_zero, without_blanks
from store.drift.changes.paths import differences, shape_at
from store.drift.context import PlanContext
from store.drift.providers.knowledge import guessed_words
from store.terraform.plan import ResourceChange
from store.terraform.schema import Shape
from store.values.diff import Difference, is_map
from store.values.equality import canonical
from store.values.model import Unknown, Value, bare, has_unknown
from store.values.pairing import could_become
from store.values.paths import Key, Path

# Providers copy tags and labels into these, merged with their own defaults.
MIRRORS = guessed_words("mirror")


def without_mirrors(found: list[Difference]) -> list[Difference]:
    originals = {it.path[1:] for it in found if it.path and it.path[0] not in MIRRORS and len(it.path) > 1}
    whole = any(it.path in (("tags",), ("labels",)) and not alike(it.before, it.after) for it in found)
    return [it for it in found if not (it.path and it.path[0] in MIRRORS and (whole or it.path[1:] in originals))]


def attribute_changes(
    context: PlanContext, entry: ResourceChange
) -> tuple[list[AttributeChange], list[AttributeChange]]:
    """Return the differences that cause the change, and separately the computed values that only become unknown."""
    found = differences(context.before(entry), context.after(entry), entry.shape(context.schemas))
    changes = [AttributeChange(context, entry, it.path, it.before, it.after) for it in without_mirrors(found)]
    computed: list[AttributeChange] = []
    causes: list[AttributeChange] = []
    for change in changes:
        (computed if _only_computed(change) else causes).append(change)
    if entry.change.action == "replace":
        forcing = [it for it in causes if it.forces_replacement]
        computed = [it for it in computed if it.forces_replacement]
        causes = _explanatory(forcing) + [
            it for it in causes if not it.forces_replacement and _matters_without_replacement(it)
        ]
        return causes, computed
    return _explanatory(causes), computed


def _explanatory(changes: list[AttributeChange]) -> list[AttributeChange]:
    """Keep the changes that explain the plan.

    Null against empty, and computed values, count only if nothing else does.
    """
    if len(changes) < 2:
        return changes
    own = [it for it in changes if not (it.shape and it.shape.computed_only)] or changes
    written = {(canonical(it.before), canonical(it.after)) for it in own if it.origin.written}
    own = [it for it in own if not _copies(it, written)]
    return [it for it in own if not (is_zero(it.before) and is_blank(it.after)) or it.drifted] or own


def _copies(change: AttributeChange, written: set[tuple[str, str]]) -> bool:
    computed = not change.origin.written and change.shape is not None and change.shape.computed
    return computed and (canonical(change.before), canonical(change.after)) in written


def _matters_without_replacement(change: AttributeChange) -> bool:
    """Tell whether a difference matters even without the replacement.

    A replacement is planned from nothing, so it shows differences that the provider would otherwise hide.
    """
    if has_unknown(change.after):
        return isinstance(bare(change.after), Unknown) and change.origin.exact
    if without_blanks(change.after, zeros=True) is None and not change.origin.exact:
        return change.drifted and change.settled and not (change.shape and change.shape.computed)
    return change.origin.written and any(not is_blank(it.after) for it in change.comparison.rest)


def _only_computed(change: AttributeChange) -> bool:
    if not has_unknown(change.after) or any(configured_unknowns(change)):
        return False
    return isinstance(bare(change.after), Unknown) or (
        not _holds_objects(change.after) and could_become(change.after, change.before)
    )


def _holds_objects(value: Value) -> bool:
    value = bare(value)
    return isinstance(value, list) and any(isinstance(bare(element), dict) for element in value)


def unknown_paths(value: Value, shape: Shape | None, path: Path) -> Iterator[Path]:
    """Yield the paths of the unknowns in a value. Every element of a list is given the index 0."""
    value = bare(value)
    if isinstance(value, Unknown):
        yield path
    elif isinstance(value, dict):
        for name, member in value.items():
            step = Key(name) if is_map(shape, path) else name
            yield from unknown_paths(member, shape.child(name) if shape else None, (*path, step))
    elif isinstance(value, list):
        for member in value:
            yield from unknown_paths(member, shape.element if shape else None, (*path, 0))


def configured_unknowns(change: AttributeChange) -> Iterator[Path]:
    """Yield the paths of the unknowns that come from the configuration, not from the provider."""
    paths = dict.fromkeys(unknown_paths(change.after, change.shape, change.path))
    return (path for path in paths if _is_configured(change, path))


def _is_configured(change: AttributeChange, path: Path) -> bool:
    if change.address.startswith("output."):
        return True
    root = change.entry.shape(change.context.schemas)
    shapes = [shape for depth in range(1, len(path) + 1) if (shape := shape_at(root, path[:depth]))]
    origin = change.context.configuration.origin(change.address, path)
    if any(shape.computed_only for shape in shapes) or (origin.written and origin.constant):
        return False
    if not origin.written:
        # The plan leaves dynamic blocks out, and a schema does not say which whole blocks are computed.
        is_block = bool(shapes) and shapes[-1].element is not None and shapes[-1].element.kind == "object"
        return bool(shapes) and not is_block and not any(shape.computed for shape in shapes)
    if origin.exact or isinstance(path[-1], Key | int):
        return True
    return not (shapes and shapes[-1].computed) and bool(shapes or origin.locals or origin.references)
