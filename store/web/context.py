"""What the handlers share, and one request as a handler sees it."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, ParamSpec, TypeVar

from aiohttp import web
from cachetools import TTLCache

from store.service.access import Principal
from store.service.head import Head
from store.service.overview.feed import FeedPage
from store.service.store import Store
from store.service.workers.pool import PlanWorkers
from store.settings import Settings
from store.web.auth.sign_ins import SignIns
from store.web.bodies import BodyReader

if TYPE_CHECKING:
    from store.web.auth.identity_provider import IdentityProvider

P = ParamSpec("P")
T = TypeVar("T")

# Parsing holds the interpreter, so more threads would only add memory and make a lock request wait.
HEAVY_THREADS = 2
HEAVY_BYTES = 4 * 2**20
BACKEND_THREADS = 16


@dataclass
class Context:
    store: Store
    settings: Settings
    admin_token_hash: bytes
    head: Head
    body_reader: BodyReader
    plan_workers: PlanWorkers
    sign_ins: SignIns
    verify_oidc: Callable[[str], Awaitable[Principal]] | None
    identity_provider: "IdentityProvider | None" = None
    heavy: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(HEAVY_THREADS, "heavy"))
    # Terraform's own requests have these to themselves, and so never queue behind an upload or a reader.
    backend: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(BACKEND_THREADS, "backend"))
    open_streams: int = 0
    # The answer to each form of the last minute, for the second half of a double click.
    answered_forms: TTLCache[str, web.Response] = field(default_factory=lambda: TTLCache(1000, 60))
    # The pages of the feed that waiting readers have just been sent.
    fresh_pages: TTLCache[object, FeedPage] = field(default_factory=lambda: TTLCache(16, 2))
    # By route, method and status.
    requests: Counter[tuple[str, str, int]] = field(default_factory=Counter)

    @property
    def prefix(self) -> str:
        """Return what a link to one of the daemon's own paths begins with: "" or "/like/this"."""
        return self.settings.path_prefix

    async def promptly(self, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        return await asyncio.get_running_loop().run_in_executor(self.backend, partial(work, *args, **kwargs))


CONTEXT = web.AppKey("context", Context)
ACTOR = web.RequestKey("actor", str)
# The route answers with secrets in clear.
IN_CLEAR = web.RequestKey("in_clear", bool)
# The stack whose secrets those are, where the path does not name it.
STACK = web.RequestKey("stack", str)


@dataclass(frozen=True)
class ApiRequest:
    request: web.Request
    context: Context
    by: Principal

    @property
    def store(self) -> Store:
        return self.context.store

    async def heavy(self, size: int, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run work on a body. Large ones have threads of their own, so that they hold up no lock and no small write."""
        threads = self.context.heavy if size > HEAVY_BYTES else None
        return await asyncio.get_running_loop().run_in_executor(threads, partial(work, *args, **kwargs))

    async def writing(self, size: int, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run Terraform's own write of a state."""
        threads = self.context.heavy if size > HEAVY_BYTES else self.context.backend
        return await asyncio.get_running_loop().run_in_executor(threads, partial(work, *args, **kwargs))
