"""The database's URL, which for PostgreSQL may list several hosts as libpq's does."""

import re
from itertools import zip_longest
from urllib.parse import unquote

import sqlalchemy as sa

from store.errors import SetupError

# SQLAlchemy takes a list of hosts only as parameters.
_HOST_LIST = re.compile(r"(postgres[\w+]*://(?:[^:/]*(?::[^@]*)?@)?+)([^/?]*,[^/?]*)(.*)", re.DOTALL)
_HOST = re.compile(r"(?:\[([^\]]+)\]|([^:\[\]]+))(?::(\d+))?")


def parse_url(url: str) -> sa.URL:
    try:
        parsed = _with_host_list(*listed.groups()) if (listed := _HOST_LIST.fullmatch(url)) else sa.make_url(url)
    except (sa.exc.ArgumentError, ValueError):
        raise SetupError(
            "the database URL must look like postgresql://USER@HOST/NAME, postgresql://USER@HOST:PORT,HOST:PORT/NAME"
            " or sqlite:///FILE"
        ) from None
    if parsed.get_backend_name() in ("postgres", "postgresql"):
        # Otherwise libpq takes the first host that answers, even a standby.
        if len(_hosts(parsed)) > 1 and "target_session_attrs" not in parsed.query:
            parsed = parsed.update_query_dict({"target_session_attrs": "read-write"})
        return parsed.set(drivername="postgresql+psycopg")
    if parsed.get_backend_name() != "sqlite" or parsed.database in (None, "", ":memory:"):
        raise SetupError("the database must be PostgreSQL or a SQLite file")
    return parsed


def without_secrets(url: sa.URL) -> str:
    """Render the URL without its password or its parameters, for one of those may be a password too."""
    bare = url.set(query={})
    if url.host or not (hosts := _hosts(url)):
        return bare.render_as_string(hide_password=True)
    server = sa.URL.create(url.drivername, url.username, url.password).render_as_string(hide_password=True)
    return f"{server}{','.join(hosts)}/{url.database or ''}"


def _with_host_list(start: str, listed: str, rest: str) -> sa.URL:
    hosts, ports = [], []
    for entry in listed.split(","):
        if not (host := _HOST.fullmatch(entry)):
            raise ValueError
        hosts.append(unquote(host[1] or host[2]))
        ports.append(host[3] or "")
    query = {"host": ",".join(hosts)} | ({"port": ",".join(ports)} if any(ports) else {})
    return sa.make_url(start + rest).update_query_dict(query)


def _hosts(url: sa.URL) -> list[str]:
    """List the hosts that are given as parameters, each with its port."""
    hosts, ports = (",".join(url.normalized_query.get(name, ())).split(",") for name in ("host", "port"))
    return [
        (f"[{host}]:{port}" if ":" in host else f"{host}:{port}") if port else host
        for host, port in zip_longest(hosts, ports)
        if host
    ]
