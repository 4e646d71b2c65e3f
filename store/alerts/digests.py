"""Digests on a schedule. Each covers the time since the one before was due."""

from datetime import timedelta
from itertools import islice

from store.alerts import destinations
from store.alerts.model import DIGEST, Destination, Subject
from store.alerts.outbox import new_delivery
from store.cron import cron_times
from store.log.columns import micros
from store.log.database import insert
from store.log.tables import deliveries
from store.service.clock import now
from store.service.overview.digest import LONGEST_PERIOD
from store.service.store import Store

# A daemon that was down when a digest was due still sends it if it is back within this time.
CATCH_UP = timedelta(days=3)


def queue_digest(store: Store, destination: Destination, queued: str) -> str:
    """Return the ID of the newest digest. Passing that back as `queued` spares a write."""
    wanted, moment = destination.wanted, now()
    assert wanted.digest
    due, before = islice(cron_times(wanted.digest, wanted.timezone, moment, backward=True), 2)
    # Every replica derives the same ID, and the table takes it once.
    delivery_id = "msg_" + store.keys.hash("digest", f"{destination.id} {micros(due)}".encode())[:12].hex()
    if delivery_id != queued and micros(due) > destination.created and moment - due < CATCH_UP:
        subject = Subject(since=max(before, moment - LONGEST_PERIOD / 2 - CATCH_UP))
        with store.database.write() as connection:
            row = new_delivery(destinations.locked(store, connection, destination.id), "", DIGEST, subject)
            connection.execute(insert(connection, deliveries).on_conflict_do_nothing(), row | {"id": delivery_id})
    return delivery_id
