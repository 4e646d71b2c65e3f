"""A streaming standby that can be made to lag, and then to take its primary's place."""

import time

import msgspec
import psycopg

from store.log import tables
from tests.faults.history import Failover
from tests.faults.proxy import Proxy
from tests.support.daemon import eventually
from tests.support.postgres import Cluster


class Standby:
    def __init__(self, primary, database):
        self._primary, self._database = primary, database
        self._stream = Proxy(primary.port)
        self.cluster = Cluster(durable=True, parent=primary.folder.parent, standby_of=self._stream.port)

    def fall_behind(self):
        """It catches up first, so that it is known to have been streaming."""
        reached = self.head(self._primary)
        eventually(lambda: self.head(self.cluster) >= reached, 120)
        self._stream.freeze()

    def take_over(self):
        """The daemons must be cut off already. What is lost is read from the two servers, and not from a daemon."""
        moment, replayed = time.monotonic(), self.head(self.cluster)
        before = self._events(self._primary, replayed - 1)
        self._primary.remove()
        self._stream.close()
        self.cluster.promote()
        after = self._events(self.cluster, replayed - 1)
        assert after == before[: len(after)], "the standby's log is not a prefix of its primary's"
        return Failover(moment, after[-1]["position"], before[len(after) :])

    def head(self, cluster):
        return self._ask(cluster, f"SELECT position FROM {tables.head.name}")[0][0]

    def _events(self, cluster, after):
        query = f"SELECT position, id, stack, type, data FROM {tables.events.name} WHERE position > {after} ORDER BY 1"
        return [
            {"position": position, "id": event, "stack": stack, "type": kind, "data": msgspec.msgpack.decode(data)}
            for position, event, stack, kind, data in self._ask(cluster, query)
        ]

    def _ask(self, cluster, query):
        with psycopg.connect(cluster.url(self._database), autocommit=True) as connection:
            return connection.execute(query).fetchall()
