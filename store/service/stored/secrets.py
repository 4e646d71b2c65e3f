"""Every secret that a stack has known, kept encrypted, so that its copies can be hidden wherever they show."""

from collections.abc import Collection, Iterable

import msgspec
import sqlalchemy as sa

from store.events.stack import StackSummary
from store.log.blobs import BlobBatch
from store.log.bulk import among
from store.projections.renames import first_name_of
from store.projections.tables import LIVE
from store.service.access import NOBODY, Principal
from store.service.store import Store
from store.service.stored.unmarked import unrecorded_in, unrecorded_secrets
from store.values.redaction import Redactor
from store.values.secrets import SecretMatcher

_NO_SECRETS = SecretMatcher()


def known_secrets(store: Store, stack: str) -> SecretMatcher:
    epoch, cached = store.timeline.epoch, store.matchers.get(stack)
    lost = store.lost_secrets.get(stack, frozenset())
    _, position, matcher = cached if cached and cached[0] == epoch else (epoch, 0, SecretMatcher(lost))
    columns = LIVE.secrets.c
    query = sa.select(columns.position, columns.blob).where(
        columns.stack == first_name_of(stack), columns.position > position
    )
    with store.database.read() as connection:
        newer: dict[int, str] = dict(connection.execute(query).all())
        went_back = store.timeline.check(connection).epoch != epoch
    if went_back:
        return known_secrets(store, stack)
    if newer:
        lists = store.blobs.get_all(map(bytes.fromhex, newer.values())).values()
        recorded = {secret for it in lists for secret in msgspec.msgpack.decode(it, type=list[str])}
        matcher = _without_forgotten(store, stack, matcher.extended(recorded), min(newer), max(newer))
        store.matchers.put(stack, (epoch, max(newer), matcher), len(matcher))
        if lost:
            store.lost_secrets[stack] = lost - recorded
    return matcher


def learn_secrets(store: Store, batch: BlobBatch, stack: str, found: Iterable[str]) -> str | None:
    """Stores the secrets that are new, and returns their blob's name for the event to carry."""
    fresh = set(found).union(store.lost_secrets.get(stack, ()))
    fresh = fresh and known_secrets(store, stack).unknown(fresh)
    # Those of a lost timeline ride along, and so outlast this process.
    fresh = fresh | store.lost_secrets.get(stack, frozenset())
    return batch.add(msgspec.msgpack.encode(sorted(fresh))).hex() if fresh else None


def secrets_before(store: Store, stack: str, position: int) -> set[str]:
    return _replayed(store, stack, position - 1)[0]


def _without_forgotten(store: Store, stack: str, matcher: SecretMatcher, first: int, last: int) -> SecretMatcher:
    """Leaves out what a wrong schema took for secrets, if one was mended between those positions."""
    columns = LIVE.secrets.c
    mendings = (
        columns.stack == first_name_of(stack),
        columns.position.between(first, last),
        columns.forgotten.is_not(None),
    )
    with store.database.read() as connection:
        is_mended = connection.scalar(sa.select(sa.exists().where(*mendings)))
    return SecretMatcher(matcher.secrets - _replayed(store, stack, last)[1]) if is_mended else matcher


def _replayed(store: Store, stack: str, last: int) -> tuple[set[str], set[str]]:
    """Returns the secrets as of a position, and those that were forgotten and not learnt again."""
    columns, known, forgotten = LIVE.secrets.c, set[str](), set[str]()
    query = sa.select(columns.blob, columns.forgotten).where(
        columns.stack == first_name_of(stack), columns.position <= last
    )
    with store.database.read() as connection:
        rows = connection.execute(query.order_by(columns.position)).all()
    lists = store.blobs.get_all(bytes.fromhex(name) for row in rows for name in row if name)
    for row in rows:
        learnt, dropped = (
            msgspec.msgpack.decode(lists[bytes.fromhex(it)], type=set[str]) if it else set() for it in row
        )
        known |= learnt
        known -= dropped
        forgotten |= dropped
    return known, forgotten - known


class Redactors:
    """This makes the redactors for one reply.

    Ask after reading what is to be shown, so that the secrets are at least as new as it is.
    """

    def __init__(self, store: Store, reader: Principal = NOBODY) -> None:
        """Without a reader, no other stack is named."""
        self._reader = reader
        self._store, self._key = store, store.keys.subkey("fingerprint")
        self._made: dict[tuple[str, ...], Redactor] = {}

    def expect(self, stacks: Collection[StackSummary]) -> None:
        """Make many stacks' redactors, with one query for all whose secrets are still as this process has them."""
        store, columns, epoch = self._store, LIVE.secrets.c, self._store.timeline.epoch
        unrecorded = {it.name: unrecorded_in(store, it).matcher for it in stacks}
        query = sa.select(columns.stack, sa.func.max(columns.position)).group_by(columns.stack)
        with store.database.read() as connection:
            theirs = among(connection.dialect, columns.stack, [it.first_name for it in stacks])
            newest = dict(connection.execute(query.where(theirs)).all())
            store.timeline.check(connection)
        for it in stacks if store.timeline.epoch == epoch else ():
            read_in, position, matcher = store.matchers.get(it.name) or (epoch, 0, _NO_SECRETS)
            if (read_in, position) == (epoch, newest.get(it.first_name, 0)) and not store.lost_secrets.get(it.name):
                self._made[it.name,] = Redactor(self._key, matcher.joined(unrecorded[it.name]), self._reader.sees)

    def of(self, *stacks: str) -> Redactor:
        if stacks not in self._made:
            # In this order, because a prune records the secrets of what it erases.
            matchers = [unrecorded_secrets(self._store, stack).matcher for stack in stacks]
            matchers += [known_secrets(self._store, stack) for stack in stacks]
            self._made[stacks] = Redactor(self._key, SecretMatcher().joined(*matchers), self._reader.sees)
        return self._made[stacks]
