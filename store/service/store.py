"""An open store: the database, its keys and caches, and the way to append to it."""

import threading
import weakref
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cached_property, partial, wraps
from typing import Any, ParamSpec, TypeAlias, TypeVar

from store.drift.findings import FindingValues
from store.drift.providers.knowledge import Knowledge, shipped
from store.errors import ConflictError, MissingBlobError, PrunedError, RenamedError, UnavailableError
from store.events.envelope import LogEvent
from store.events.stack import StackSummary
from store.log.blobs import Blobs
from store.log.cache import Cache
from store.log.database import Database
from store.log.keys import Keys, MasterKeys, load_keys
from store.log.manifests import Manifests
from store.log.reading import event_at, stored_event
from store.log.writer import Appender, Transaction, Writer
from store.projections.index import Indexer
from store.projections.projector import Projector, read_stack
from store.projections.renames import refuse_former_name
from store.projections.tables import LIVE, create_projections
from store.projections.terms import Terms
from store.terraform.schema import ProviderSchema, Schemas, short_name
from store.terraform.state import StateFile
from store.terraform.unmarked import UnmarkedSecrets
from store.values.secrets import SecretMatcher

T = TypeVar("T")
P = ParamSpec("P")
Append: TypeAlias = Transaction[Projector]

MAX_ATTEMPTS = 20
_CACHED_FILE_BYTES = 256 * 2**20
_CACHED_SPLIT_BYTES = 96 * 2**20
_CACHED_SCHEMA_BYTES = 64 * 2**20
_CACHED_DETAIL_BYTES = 8 * 2**20
_CACHED_SECRETS = 200_000
_CACHED_STACKS = 10_000


class _OvertakenError(ConflictError):
    """The stack moved while a command was being prepared."""


@dataclass
class Unrecorded:
    """These are a stack's secrets that no event names, as far as `position`. They hold while `basis` stays the same."""

    basis: object
    position: int = 0
    by_blob: dict[bytes, frozenset[str]] = field(default_factory=dict)
    matcher: SecretMatcher = field(default_factory=SecretMatcher)


def returning(outcome: T) -> Callable[[Append], T]:
    """Make a command that appends nothing."""
    return partial(_return, outcome)


def _return(outcome: T, _: Append) -> T:
    return outcome


def _last_news(stack: StackSummary) -> object:
    """A lock that comes and goes without a write changes nothing that was worked out before it."""
    return stack.last_news


def again_if_pruned(read: Callable[P, T]) -> Callable[P, T]:
    """A prune can erase a blob between the look-up that names it and its reading.

    Started again, the read finds that its version is pruned, or goes on to the newer one. Only a blob that is still
    wanted then has been lost.
    """

    @wraps(read)
    def run(*arguments: P.args, **options: P.kwargs) -> T:
        missing: set[bytes] = set()
        for _ in range(MAX_ATTEMPTS):
            try:
                return read(*arguments, **options)
            except MissingBlobError as error:
                if error.name in missing:
                    raise
                missing.add(error.name)
        raise PrunedError("what this request reads was pruned while it was being read: ask again")

    return run


class Store:
    @classmethod
    def of(cls, database: Database, key: MasterKeys) -> "Store":
        """The database must be migrated already."""
        keys = load_keys(database, key)
        create_projections(database)
        return cls(database, keys)

    def __init__(self, database: Database, keys: Keys, writer: Appender[Projector] | None = None) -> None:
        self.database, self.keys = database, keys
        self.timeline = database.timeline
        with database.read() as connection:
            self.timeline.start(connection)
        # By stack, the secrets that only a lost timeline recorded. Its hook comes before the caches are emptied.
        self.lost_secrets: dict[str, frozenset[str]] = {}
        self.timeline.on_rewind(self._keep_secrets)
        self.blobs = Blobs(database, self.keys)
        self.manifests = Manifests(self.blobs)
        self.terms = Terms(self.keys)
        self.indexer = Indexer(database, self.blobs, self.manifests, self.terms, LIVE)
        self.writer: Appender[Projector] = writer or Writer(database, self.keys, Projector)
        self.files = Cache[bytes](self.timeline, _CACHED_FILE_BYTES)
        self.to_pack: set[str] = set()
        # Each stack's last write, as it was cut up.
        self.splits = Cache[StateFile](self.timeline, _CACHED_SPLIT_BYTES)
        # Each stack's secrets, with the epoch and the position up to which they were read.
        self.matchers = Cache[tuple[int, int, SecretMatcher]](self.timeline, _CACHED_SECRETS)
        self.unrecorded = Cache[Unrecorded](self.timeline, _CACHED_STACKS)
        # Findings' values, by their blob's name. Ask only for an open finding's, because a prune may erase the others.
        self.details = Cache[FindingValues](self.timeline, _CACHED_DETAIL_BYTES)
        self._schemas = Cache[ProviderSchema](self.timeline, _CACHED_SCHEMA_BYTES)
        self._turns: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()
        self._turns_guard = threading.Lock()

    @cached_property
    def knowledge(self) -> Knowledge:
        """Return the provider files in force.

        The daemon sets them, with the user's own; other commands read the shipped ones only if needed.
        """
        return shipped()

    def close(self) -> None:
        self.writer.close()
        self.database.close()

    def head(self) -> int:
        """Return the newest position. If the database has gone back, that is in the log by the time this returns."""
        with self.database.read() as connection:
            position = self.timeline.check(connection).head.position
        return self.writer.run(lambda append: append.position) if self.timeline.unrecorded else position

    def _keep_secrets(self) -> None:
        recorded = [(stack, matcher.secrets) for stack, (*_, matcher) in self.matchers.items()]
        for stack, secrets in (*recorded, *((stack, it.matcher.secrets) for stack, it in self.unrecorded.items())):
            self.lost_secrets[str(stack)] = frozenset(secrets).union(self.lost_secrets.get(str(stack), ()))

    def stack(self, name: str) -> StackSummary:
        with self.database.read() as connection:
            return read_stack(connection, name)

    def stack_once_named(self, name: str) -> StackSummary:
        """Follow a rename. It is for a name that was stored: one that a caller gives is checked against their token."""
        try:
            return self.stack(name)
        except RenamedError as renamed:
            return self.stack_once_named(renamed.current)

    def refuse_former_name(self, name: str) -> None:
        with self.database.read() as connection:
            refuse_former_name(connection, name)

    def event(self, position: int) -> LogEvent:
        with self.database.read() as connection:
            return event_at(connection, position)

    def stored_event(self, position: int) -> LogEvent:
        with self.database.read() as connection:
            return stored_event(connection, position)

    def schemas(self, stack: StackSummary) -> Schemas:
        providers = {provider: self._schema(schema.blob) for provider, schema in stack.schemas.items()}
        doubted = frozenset(short_name(name) for name, it in stack.schemas.items() if it.adds_only and stack.backend)
        return Schemas(providers, UnmarkedSecrets(self.knowledge.sensitive_paths, bool(stack.unmarked_by), doubted))

    def schemas_by_stack(self, stacks: Iterable[StackSummary]) -> dict[str, Schemas]:
        """Stacks that have the same schemas share one object, and so what it has worked out."""
        shared: dict[object, Schemas] = {}
        found = {}
        for stack in stacks:
            own = tuple((name, it.blob, it.adds_only) for name, it in stack.schemas.items())
            if (key := (own, bool(stack.unmarked_by), stack.backend)) not in shared:
                shared[key] = self.schemas(stack)
            found[stack.name] = shared[key]
        return found

    def _schema(self, name: str) -> ProviderSchema:
        if cached := self._schemas.get(name):
            return cached
        compact = self.blobs.get(bytes.fromhex(name))
        return self._schemas.put(name, ProviderSchema(compact), len(compact))

    def turn(self, name: str) -> AbstractContextManager[Any]:
        """Return this process's lock for a name. It only spares repeated work, because the append decides any race."""
        with self._turns_guard:
            turn: AbstractContextManager[Any] = self._turns.setdefault(name, threading.RLock())
            return turn

    @again_if_pruned
    def commit(
        self,
        name: str,
        prepare: Callable[[StackSummary], Callable[[Append], T]],
        depends_on: Callable[[StackSummary], object] = _last_news,
    ) -> T:
        """Do the slow part outside the log's head, and append only if what it depended on has not moved.

        In a worker the command is sent to the daemon, so it must be one that can be pickled.
        """
        for _ in range(MAX_ATTEMPTS):
            epoch, stack = self.timeline.epoch, self.stack(name)
            try:
                return self.writer.run(
                    partial(_guarded, epoch, name, depends_on, depends_on(stack), prepare(stack)), name
                )
            except _OvertakenError:
                continue
        raise UnavailableError(f"{name} is changing too fast for this request: try again")


def _guarded(
    epoch: int,
    name: str,
    depends_on: Callable[[StackSummary], object],
    seen: object,
    command: Callable[[Append], T],
    append: Append,
) -> T:
    if append.epoch != epoch or depends_on(append.fold.stack(name)) != seen:
        raise _OvertakenError
    return command(append)
