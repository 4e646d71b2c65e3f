"""The two fields that many pages share: which stacks, and as of when."""

from dataclasses import replace
from difflib import get_close_matches

from store.log.columns import is_glob, matches
from store.service.access import Principal
from store.service.overview.fleet import stack_names
from store.service.states.moments import Moment, find_moment
from store.web.pages.inputs import listed
from store.web.pages.page_request import PageRequest

MAX_TERMS = 20
MAX_FIELD_LENGTH = 2000


def narrowed(visit: PageRequest, field: str, *, whole_names: bool = False) -> Principal:
    """Return the visitor as if they saw only the stacks in the field: names, parts of names or globs, in any case.

    With `whole_names`, a stack's whole name means that stack alone. A term that fits none is a problem of the field,
    for an empty list would read as an all-clear.
    """
    text = visit.request.query.get(field, "")
    terms = listed(text)
    if not terms or "*" in terms:
        return visit.by
    if len(terms) > MAX_TERMS or len(text) > MAX_FIELD_LENGTH:
        visit.problems[field] = f"Give at most {MAX_TERMS} names, in {MAX_FIELD_LENGTH:,} characters."
        return replace(visit.by, stacks=())
    names, chosen = {name: name.lower() for name in stack_names(visit.store, visit.by)}, set()
    for term in terms:
        glob = term.lower() if is_glob(term) else f"*{term.lower()}*"
        whole = [name for name, lower in names.items() if lower == term.lower() and whole_names]
        found = ([term] if term in whole else whole) or [
            name for name, lower in names.items() if matches(lower, [glob])
        ]
        if not found:
            near = "".join(f" Did you mean {it}?" for it in get_close_matches(term[:200], list(names), 1))
            visit.problems[field] = f"No stack matches “{term[:200]}”.{near}"
        chosen.update(found)
    return replace(visit.by, stacks=tuple(sorted(chosen)))


def moment_of(visit: PageRequest, stack: str) -> Moment | None:
    """Return None for the present, and also if the field is wrong."""
    if text := visit.text("at")[:MAX_FIELD_LENGTH]:
        with visit.blaming("at"):
            return find_moment(visit.store, stack, text)
    return None
