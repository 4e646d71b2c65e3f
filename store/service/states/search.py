"""Search over current resources. The index only proposes: what decides is the resource as it would be shown."""

from collections.abc import Iterator
from functools import partial
from typing import Annotated, Any

import sqlalchemy as sa
from msgspec import Meta
from msgspec.structs import asdict

from store.contract.states import Resource, SearchHit, SearchMatch, SearchPage
from store.errors import BadRequestError
from store.log.columns import is_glob, matches, matching
from store.projections.tables import LIVE
from store.projections.terms import MAX_TERM_LENGTH
from store.service.access import Principal
from store.service.fields import Line, Listing, Name, filled_in, first_page
from store.service.states.resources import address_matches, show_resources
from store.service.store import Store, again_if_pruned
from store.service.stored.indexing import catch_up
from store.service.stored.secrets import Redactors
from store.terraform.addresses import without_keys
from store.terraform.instance import Identity
from store.values.diff import is_map
from store.values.equality import number_text
from store.values.model import is_number
from store.values.paths import Key, Path, parse_path, render_path, step_name

MAX_MATCHES = 20
_BOOLEANS = ("true", "false")  # Nearly every resource has both, so the index leaves them out.
_resources, _terms = LIVE.resources.c, LIVE.search_terms.c

Term = Annotated[str, Meta(min_length=1, max_length=MAX_TERM_LENGTH)]


class SearchQuery(Listing, frozen=True, kw_only=True):
    type: Annotated[Name, Meta(description="A resource type, or a glob.")] | None = None
    address: Annotated[Line, Meta(description="An address, with or without its keys, or a glob.")] | None = None
    provider: Annotated[Name, Meta(description="`aws`, `hashicorp/aws`, a whole address, or a glob.")] | None = None
    id: Annotated[Term, Meta(description="The whole `id` attribute.")] | None = None
    value: Annotated[Term, Meta(description="A whole string, number or boolean, at any depth.")] | None = None
    attribute: Annotated[Line, Meta(description="Where `value` must be, such as `tags.Name`.")] | None = None
    q: Annotated[Term, Meta(description="A whole value, or part of an address.")] | None = None
    after: Annotated[str, Meta(max_length=8000, pattern=r"^[\w./-]{1,200}:[^:]*:")] | None = None


@again_if_pruned
def search(store: Store, by: Principal, wanted: SearchQuery) -> SearchPage:
    if not any((wanted.type, wanted.address, wanted.provider, wanted.id, wanted.value, wanted.attribute, wanted.q)):
        raise BadRequestError("say what to search for: some text, or a type, address, provider, id, value or attribute")
    if wanted.attribute and not parse_path(wanted.attribute):
        raise BadRequestError(f"{wanted.attribute!r} is not an attribute's path, such as tags.Name")
    catch_up(store, by.within(LIVE.stacks.c.name, wanted.stack))
    # The next page is promised only by a hit that passed the check, so that `next` tells nothing of one that did not.
    found = ((f"{hit.stack}:{hit.deposed or ''}:{hit.address}", hit) for hit in _hits(store, by, wanted))
    hits, following = first_page(found, wanted.limit)
    return SearchPage(resources=hits, next=following)


def _hits(store: Store, by: Principal, wanted: SearchQuery) -> Iterator[SearchHit]:
    first, deposed, address = (wanted.after or "::").split(":", 2)
    proposed = list(_conditions(store, wanted))
    names = sa.select(_resources.stack).where(by.within(_resources.stack, wanted.stack), _resources.stack >= first)
    with store.database.read() as connection:
        stacks = list(connection.scalars(names.where(*proposed).distinct().order_by(_resources.stack)))
    for stack in stacks:
        start = (address, deposed) if stack == first else ("", "")
        pieces = _candidates(store, stack, wanted, proposed, start)
        for resource in filled_in(pieces, partial(show_resources, store, stack)):
            if matched := _matched(resource, wanted):
                yield SearchHit(**asdict(resource), matched=matched[:MAX_MATCHES])


def _conditions(store: Store, wanted: SearchQuery) -> Iterator[sa.ColumnElement[bool]]:
    """Each condition must let every true hit through, or a missing hit would tell of what is hidden."""

    def having(*terms: int) -> sa.ColumnElement[bool]:
        return _resources.key.in_(sa.select(_terms.key).where(_terms.term.in_(terms)))

    def holding(text: str) -> sa.ColumnElement[bool]:
        return sa.true() if text in _BOOLEANS else having(store.terms.of("value", text), store.terms.any_value)

    if wanted.type:
        yield (
            matching(_resources.type, [wanted.type])
            if is_glob(wanted.type)
            else having(store.terms.of("type", wanted.type))
        )
    if wanted.provider and not is_glob(wanted.provider):
        yield having(store.terms.of("provider", wanted.provider.split("/")[-1]))
    if wanted.address and not is_glob(wanted.address):
        yield having(store.terms.of("address", without_keys(wanted.address)))
    yield from (holding(text) for text in (wanted.id, wanted.value) if text)


def _candidates(
    store: Store, stack: str, wanted: SearchQuery, proposed: list[sa.ColumnElement[bool]], start: tuple[str, str]
) -> list[tuple[Identity, bytes]]:
    """List the resources that cannot be ruled out without reading them, in the order of their redacted addresses."""
    columns = [_resources[name] for name in Identity.__struct_fields__]
    by_value = sa.and_(sa.true(), *_conditions(store, SearchQuery(value=wanted.q)))
    query = sa.select(*columns, _resources.blob, by_value.label("by_value")).where(_resources.stack == stack, *proposed)
    with store.database.read() as connection:
        rows = connection.execute(query).all()
    redactor, kept = Redactors(store).of(stack), []
    for row in rows:
        shown = redactor.address(row.address)
        named = _names_fit(shown, row.type, row.provider, wanted) and (row.by_value or _is_part(wanted.q, shown))
        if named and (shown, row.deposed) > start:
            kept.append(((shown, row.deposed), (Identity(*row[: len(columns)]), row.blob)))
    return [piece for _, piece in sorted(kept, key=lambda it: it[0])]


def _names_fit(address: str, kind: str, provider: str, wanted: SearchQuery) -> bool:
    return (
        address_matches(address, wanted.address or "*")
        and matches(kind, [wanted.type or "*"])
        and matches(provider, [wanted.provider or "*", f"*/{wanted.provider}"])
    )


def _is_part(text: str | None, address: str) -> bool:
    return text is not None and text.casefold() in address.casefold()


def _matched(resource: Resource, wanted: SearchQuery) -> list[SearchMatch]:
    """List where the redacted resource meets the criteria. The list is empty unless it meets them all."""
    if not _names_fit(resource.address, resource.type, resource.provider, wanted):
        return []
    leaves = list(_leaves(resource.attributes, ())) if wanted.id or wanted.value or wanted.attribute or wanted.q else []

    def holding(text: str | None, under: str | None) -> list[SearchMatch]:
        steps = parse_path(under or "")
        found = (leaf for leaf in leaves if text in (None, _text(leaf[1])) and _lies_under(leaf[0], steps))
        return [SearchMatch(part="attribute", path=render_path(path), value=value) for path, value in found]

    def name(field: str) -> list[SearchMatch]:
        return [SearchMatch(part=field, value=getattr(resource, field))]

    criteria = []
    if wanted.id:
        criteria.append(holding(wanted.id, "id"))
    if wanted.value or wanted.attribute:
        criteria.append(holding(wanted.value, wanted.attribute))
    if wanted.q:
        criteria.append((name("address") if _is_part(wanted.q, resource.address) else []) + holding(wanted.q, None))
    criteria += [name(field) for field in ("address", "type", "provider") if getattr(wanted, field)]
    places = {(place.part, place.path): place for places in criteria for place in places}
    return list(places.values()) if all(criteria) else []


def _leaves(shown: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    if isinstance(shown, dict):
        if shown.keys() != {"sensitive", "fingerprint"}:
            for name, member in shown.items():
                yield from _leaves(member, (*path, Key(name) if is_map(None, path) else name))
    elif isinstance(shown, list):
        for index, member in enumerate(shown):
            yield from _leaves(member, (*path, index))
    elif shown is not None:
        yield path, shown


def _text(leaf: Any) -> str:
    return number_text(leaf) if is_number(leaf) else str(leaf).lower() if isinstance(leaf, bool) else leaf


def _lies_under(path: Path, steps: Path) -> bool:
    """An index that `steps` leaves out matches any."""
    remaining = [step_name(step) for step in steps]
    for step in path:
        if remaining and step_name(step) == remaining[0]:
            del remaining[0]
        elif not isinstance(step, int):
            break
    return not remaining
