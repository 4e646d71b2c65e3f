"""What a kind of destination decides for itself. The defaults suit one that is simply told of each event."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence

import sqlalchemy as sa

from store.alerts.content import Alert, news
from store.alerts.model import DeliveryClaim, Destination, NewDestination, Subject
from store.errors import BadRequestError
from store.events.envelope import SEVERAL_STACKS, TYPES, LogEvent
from store.log.columns import matching
from store.log.reading import of_types
from store.log.tables import events
from store.service.store import Store

# Standard Webhooks advises this limit. Teams allows 28 KB, but counts more than it is sent.
MAX_BODY_BYTES = 20_000


class Format(ABC):
    default_url = ""
    # A destination's `types` may name only these.
    event_types: Sequence[str] = tuple(TYPES)
    # The service takes this many messages a second.
    rate: float | None = None
    # These HTTP statuses say that the message will never be taken.
    refusals: tuple[int, ...] = (400, 413)
    # Deliveries of these types are queued right behind a test message.
    after_test: tuple[str, ...] = ()

    def check(self, wanted: NewDestination) -> None:
        """Refuse the settings that this format cannot use, without quoting a secret."""
        if wanted.routing_key:
            raise BadRequestError(f"`routing_key` is only for a format that pages, and {wanted.format} does not")

    def reason(self, answer: bytes) -> str:
        """Find the service's own reason in a refusal. A receiver of unknown make has none that is safe to show."""
        return ""

    def follows(self, wanted: NewDestination) -> sa.ColumnElement[bool]:
        """Select the events of the log that the destination acts on."""
        concerned = sa.and_(of_types(wanted.types), matching(events.c.stack, wanted.stacks))
        # A pattern such as `?` matches the `*` that stands for several stacks.
        return concerned if "*" in wanted.stacks else concerned & (events.c.stack != SEVERAL_STACKS)

    def deliveries(
        self, connection: sa.Connection, wanted: NewDestination, message: Sequence[LogEvent]
    ) -> Iterator[tuple[str, str, Subject]]:
        """Give the stack, type and subject of each delivery to queue for events that belong together."""
        yield message[0].stack, message[0].type, Subject(tuple(event.position for event in message))

    def alert(self, store: Store, wanted: NewDestination, claim: DeliveryClaim) -> Alert | None:
        """Work out what a delivery says when its turn comes. None means that nothing is left to say."""
        return news(store, wanted, claim)

    @abstractmethod
    def body(self, alert: Alert, destination: Destination, base_url: str) -> bytes:
        """Encode the alert within the service's limits."""
