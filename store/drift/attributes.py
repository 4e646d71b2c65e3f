"""Which of a resource's differences are findings, and which only follow from those."""

from collections.abc import Iterator

from store.drift.blanks import is_blank, is_zero, without_blanks
from store.drift.inquiry import Inquiry
from store.drift.symptom import Symptom, alike, shape_at
from store.terraform.plan import ResourceChange
from store.terraform.schema import Shape
from store.values.diff import Difference, diff, is_map
from store.values.equality import canonical
from store.values.model import ABSENT, Unknown, Value, bare, has_unknown
from store.values.pairing import could_become
from store.values.paths import Key, Path

# Providers copy tags and labels into these, merged with their own defaults.
_MIRRORS = ("tags_all", "effective_labels", "terraform_labels", "effective_annotations", "labels_all")


def differences(before: Value, after: Value, shape: Shape | None) -> list[Difference]:
    """A map that comes or goes is taken key by key, so that a key has one path whether the map was null or empty."""
    found = []
    for difference in diff(before, after, shape):
        old, new, path = difference.before, difference.after, difference.path
        present = new if old is None else old if new is None else None
        if isinstance(present, dict) and present and is_map(shape_at(shape, path), path):
            inner = (Difference((Key(key),), _member(old, key), _member(new, key)) for key in sorted(present))
            found += [Difference((*path, *it.path), it.before, it.after) for it in inner]
        else:
            found.append(difference)
    return found


def _member(value: Value, key: str) -> Value:
    return value[key] if isinstance(value, dict) else ABSENT


def without_mirrors(found: list[Difference]) -> list[Difference]:
    originals = {it.path[1:] for it in found if it.path and it.path[0] not in _MIRRORS and len(it.path) > 1}
    whole = any(it.path in (("tags",), ("labels",)) and not alike(it.before, it.after) for it in found)
    return [it for it in found if not (it.path and it.path[0] in _MIRRORS and (whole or it.path[1:] in originals))]


def symptoms_of(inquiry: Inquiry, entry: ResourceChange) -> tuple[list[Symptom], list[Symptom]]:
    """The differences that call for the change, and those in which only the provider's own values go unknown."""
    found = differences(inquiry.before(entry), inquiry.after(entry), entry.shape(inquiry.schemas))
    symptoms = [Symptom(inquiry, entry, it.path, it.before, it.after) for it in without_mirrors(found)]
    computed: list[Symptom] = []
    causes: list[Symptom] = []
    for symptom in symptoms:
        (computed if _only_computed(symptom) else causes).append(symptom)
    if entry.change.action == "replace":
        forcing = [it for it in causes if it.forces_replacement]
        computed = [it for it in computed if it.forces_replacement]
        causes = _telling(forcing) + [it for it in causes if not it.forces_replacement and _stands_alone(it)]
        return causes, computed
    return _telling(causes), computed


def _telling(symptoms: list[Symptom]) -> list[Symptom]:
    """Null against empty, and what only the provider sets, explain a change only when nothing else does."""
    own = [it for it in symptoms if not (it.shape and it.shape.computed_only)] or symptoms
    written = {(canonical(it.before), canonical(it.after)) for it in own if it.origin.written}
    own = [it for it in own if not _copies(it, written)]
    return [it for it in own if not (is_zero(it.before) and is_blank(it.after)) or it.drifted] or own


def _copies(symptom: Symptom, written: set[tuple[str, str]]) -> bool:
    computed = not symptom.origin.written and symptom.shape is not None and symptom.shape.computed
    return computed and (canonical(symptom.before), canonical(symptom.after)) in written


def _stands_alone(symptom: Symptom) -> bool:
    """A replacement is planned from nothing, so it shows differences that the provider would otherwise hide."""
    if has_unknown(symptom.after):
        return isinstance(bare(symptom.after), Unknown) and symptom.origin.exact
    if without_blanks(symptom.after, zeros=True) is None and not symptom.origin.exact:
        return symptom.drifted and symptom.settled and not (symptom.shape and symptom.shape.computed)
    return symptom.origin.written and any(not is_blank(it.after) for it in symptom.comparison.rest)


def _only_computed(symptom: Symptom) -> bool:
    if not has_unknown(symptom.after) or any(configured_unknowns(symptom)):
        return False
    return isinstance(bare(symptom.after), Unknown) or (
        not _holds_objects(symptom.after) and could_become(symptom.after, symptom.before)
    )


def _holds_objects(value: Value) -> bool:
    value = bare(value)
    return isinstance(value, list) and any(isinstance(bare(element), dict) for element in value)


def unknown_paths(value: Value, shape: Shape | None, path: Path) -> Iterator[Path]:
    """Every element of a list is element 0."""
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


def configured_unknowns(symptom: Symptom) -> Iterator[Path]:
    """The unknowns that come from the configuration, not from the provider."""
    paths = dict.fromkeys(unknown_paths(symptom.after, symptom.shape, symptom.path))
    return (path for path in paths if _is_configured(symptom, path))


def _is_configured(symptom: Symptom, path: Path) -> bool:
    if symptom.address.startswith("output."):
        return True
    root = symptom.entry.shape(symptom.inquiry.schemas)
    shapes = [shape for depth in range(1, len(path) + 1) if (shape := shape_at(root, path[:depth]))]
    origin = symptom.inquiry.configuration.origin(symptom.address, path)
    if any(shape.computed_only for shape in shapes) or (origin.written and origin.constant):
        return False
    if not origin.written:
        # The plan leaves dynamic blocks out, and a schema does not say which whole blocks are computed.
        is_block = bool(shapes) and shapes[-1].element is not None and shapes[-1].element.kind == "object"
        return bool(shapes) and not is_block and not any(shape.computed for shape in shapes)
    if origin.exact or isinstance(path[-1], Key | int):
        return True
    return not (shapes and shapes[-1].computed) and bool(shapes or origin.locals or origin.references)
