"""Wiring: the server, the background tasks and their supervision, and the signals that stop them."""

import asyncio
import gc
import logging
import os
import signal
import ssl
import sys
import threading
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path
from typing import TYPE_CHECKING

from aiohttp import web

from store.alerts.destination_file import adopt_webhooks
from store.alerts.dispatcher import WebhookDispatcher
from store.alerts.network import Router
from store.drift.providers.knowledge import Knowledge
from store.errors import DriftlogError, SetupError
from store.provider_files import knowledge_with
from store.service.access import Principal
from store.service.head import Head
from store.service.maintenance.opening import TOKEN_FILE, Location, kept_secret, open_store
from store.service.store import Store
from store.service.stored.indexing import catch_up
from store.service.stored.packs import write_packs
from store.service.tokens import new_token, token_hash
from store.service.workers.forking import Forker
from store.service.workers.pool import PlanWorkers
from store.settings import Settings
from store.watch import background_tasks
from store.watch.entries import read_entries
from store.web.app import HANDLERS, make_app
from store.web.auth.authentication import MAX_HEADER_BYTES
from store.web.auth.sign_ins import SignIns
from store.web.bodies import BodyReader
from store.web.context import Context
from store.web.pages.routes import LOGIN_PATH
from store.web.prefix import with_prefix
from store.web.tls import Served, load_tls

if TYPE_CHECKING:
    from store.web.auth.identity_provider import IdentityProvider

log = logging.getLogger(__name__)

THREADS = 32
SHUTDOWN_SECONDS = 20
MAX_RESTART_SECONDS = 10
INDEX_PAUSE_SECONDS = 2
MAX_INDEX_WAIT_SECONDS = 30


@dataclass(frozen=True)
class Started:
    url: str
    database: str
    # None where the token came from the environment.
    token_file: Path | None
    is_new: bool


@dataclass(frozen=True)
class _ListenSettings:
    """These settings say where callers connect, and how they are authenticated."""

    address: tuple[str, int]
    tls: Served
    sign_ins: SignIns
    verify_oidc: Callable[[str], Awaitable[Principal]] | None
    identity_provider: "IdentityProvider | None"


def run(settings: Settings, on_start: Callable[[Started], None]) -> None:
    os.umask(0o077)
    settings = with_prefix(settings, [path for _, path, _ in HANDLERS if path != LOGIN_PATH])
    listening = _entrance(settings)
    location = Location.of(settings)
    read_entries(settings, ())  # A bad entry stops the start before anything is made.
    knowledge = _knowledge(settings)
    forker = Forker(knowledge, settings.limits)
    store = open_store(location)
    store.knowledge = knowledge
    try:
        token, token_file = _admin_token(location)
        adopt_webhooks(store, settings.webhooks, folder=settings.folder)

        def announce(url: str) -> None:
            on_start(Started(url, str(store.database), token_file, is_new=store.head() == 0))

        asyncio.run(_serve(store, settings, token, listening, forker, announce))
    finally:
        store.close()


@contextmanager
def serving_privately(settings: Settings) -> Iterator[tuple[str, str, str]]:
    """Serve the API to this process alone, and yield its URL, a token and the database's name.

    Nothing is sent, checked or taken from the settings into the database. That waits for the real daemon.
    """
    knowledge = _knowledge(settings)
    store, token, loop = open_store(Location.of(settings)), new_token(), asyncio.new_event_loop()
    store.knowledge = knowledge
    plain = Settings(limits=settings.limits)

    async def start() -> tuple[web.AppRunner, str]:
        sign_ins = SignIns(plain.limits.failed_sign_ins_per_minute, ())
        bodies, workers = BodyReader(plain.limits), PlanWorkers(store, None, plain.limits)
        context = Context(store, plain, token_hash(token), Head(store), bodies, workers, sign_ins, None)
        runner = await _runner(context)
        return runner, await _listen(runner, "127.0.0.1", 0, None)

    thread = threading.Thread(target=loop.run_forever, name="server", daemon=True)
    thread.start()
    try:
        runner, url = asyncio.run_coroutine_threadsafe(start(), loop).result()
        yield url, token, str(store.database)
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        store.close()


def _knowledge(settings: Settings) -> Knowledge:
    return knowledge_with(settings.folder / Path(name).expanduser() for name in settings.provider_files)


async def _runner(context: Context) -> web.AppRunner:
    # Bodies are inflated by our own reader, against its limit and only for a caller that is known.
    runner = web.AppRunner(
        make_app(context),
        auto_decompress=False,
        read_bufsize=2**19,
        max_field_size=MAX_HEADER_BYTES,
        access_log=None,
        keepalive_timeout=context.settings.limits.idle_connection_seconds,
        shutdown_timeout=SHUTDOWN_SECONDS,
    )
    await runner.setup()
    return runner


async def _serve(
    store: Store,
    settings: Settings,
    token: str,
    listening: _ListenSettings,
    forker: Forker,
    announce: Callable[[str], None],
) -> None:
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(THREADS, "worker"))
    store.database.conceals_causes = True
    stop = _stop_on_signal()
    head, dispatcher = Head(store), WebhookDispatcher(store, settings.delivery, Router(settings.egress))
    head.listen(dispatcher.note_commit)
    bodies, workers = BodyReader(settings.limits), PlanWorkers(store, forker, settings.limits)
    context = Context(
        store, settings, token_hash(token), head, bodies, workers, listening.sign_ins, listening.verify_oidc
    )
    context.identity_provider = listening.identity_provider
    runner = await _runner(context)
    _tune_interpreter()
    jobs: dict[str, Callable[[], Awaitable[None]]] = {
        "head": head.poll,
        "silence": lambda: background_tasks.notice_silence(store, settings.checks),
        "alerts": dispatcher.run,
        "index": lambda: _keep_index_current(store, context.body_reader),
    }
    tasks = [asyncio.create_task(_supervise(name, job)) for name, job in jobs.items()]
    try:
        url = await _listen(runner, *listening.address, listening.tls.context)
        dispatcher.link_to(settings.public_url or url)
        announce(url)
        checks = asyncio.create_task(
            _supervise("checks", lambda: background_tasks.run_checks(store, settings, url, token, listening.tls.trust))
        )
        await stop.wait()
        # These stop first, while they can still hand their leases back.
        checks.cancel()
        await asyncio.wait([checks])
    finally:
        head.close()
        for task in tasks:
            task.cancel()
        for site in runner.sites:
            await site.stop()
        # aiohttp reads nothing more once it shuts down, which would cut off a state that is on its way.
        await context.body_reader.drain(SHUTDOWN_SECONDS)
        await asyncio.gather(runner.cleanup(), *tasks, return_exceptions=True)
        context.heavy.shutdown()
        context.backend.shutdown()
        workers.close()
        with suppress(DriftlogError):
            write_packs(store)


def _tune_interpreter() -> None:
    # A lock request needs the interpreter some thirty times, and waits out a parsing thread's turn each time.
    sys.setswitchinterval(0.0005)
    # A parsed file is many objects and no cycles, so collecting in the midst of it finds nothing.
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)


def _entrance(settings: Settings) -> _ListenSettings:
    verify_oidc, router = None, Router(settings.egress)
    if settings.oidc:
        from store.web.auth.oidc import Issuers

        verify_oidc = Issuers(settings.oidc, router).verify
    provider = None
    if settings.sign_in:
        from store.web.auth.identity_provider import IdentityProvider

        provider = IdentityProvider(settings.sign_in, settings.public_url, router)
    sign_ins = SignIns(settings.limits.failed_sign_ins_per_minute, settings.trusted_proxies)
    return _ListenSettings(_address(settings.listen), load_tls(settings), sign_ins, verify_oidc, provider)


async def _listen(runner: web.AppRunner, host: str, port: int, tls: ssl.SSLContext | None) -> str:
    try:
        await web.TCPSite(runner, host, port, backlog=1024, ssl_context=tls).start()
    except OSError as error:
        raise SetupError(
            f"cannot listen on {host}:{port}: {os.strerror(error.errno or 0) if (error.errno or 0) > 0 else error}"
        ) from None
    if tls is None and not all(ip_address(bound[0]).is_loopback for bound in runner.addresses):
        log.warning("listening on %s without TLS: tokens and states travel in the clear unless a proxy adds it", host)
    local = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
    return f"{'https' if tls else 'http'}://{local}:{runner.addresses[0][1]}"


async def _keep_index_current(store: Store, body_reader: BodyReader) -> None:
    while True:
        await asyncio.sleep(INDEX_PAUSE_SECONDS)
        # Terraform is waiting for an upload, and nobody for the index.
        await body_reader.drain(MAX_INDEX_WAIT_SECONDS, quiet=INDEX_PAUSE_SECONDS)
        await asyncio.to_thread(write_packs, store)
        while not await asyncio.to_thread(catch_up, store, seconds=1):
            pass


async def _supervise(name: str, job: Callable[[], Awaitable[None]]) -> None:
    """Start a background task again whenever it fails, so that the daemon outlives a database outage."""
    clock, pause = asyncio.get_running_loop().time, 0.25
    while True:
        started = clock()
        try:
            await job()
        except* DriftlogError as errors:
            log.warning("the %s task will start again: %s", name, errors.exceptions[0])
        except* Exception:
            log.exception("the %s task failed, and will start again", name)
        pause = 0.25 if clock() - started > MAX_RESTART_SECONDS else min(pause * 2, MAX_RESTART_SECONDS)
        await asyncio.sleep(pause)


def _stop_on_signal() -> asyncio.Event:
    """Return an event that the first signal sets, so that writes finish.

    A second signal exits at once, which is safe because every commit is whole.
    """
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, lambda: os._exit(1) if stop.is_set() else stop.set())
    return stop


def _address(listen: str) -> tuple[str, int]:
    host, _, port = listen.rpartition(":")
    if not (port.isascii() and port.isdigit() and len(port) < 6 and int(port) < 2**16):
        raise SetupError(f"{listen!r} is not HOST:PORT, such as 127.0.0.1:8750")
    return host.strip("[]") or "127.0.0.1", int(port)


def _admin_token(location: Location) -> tuple[str, Path | None]:
    given = os.environ.get("DRIFTLOG_ADMIN_TOKEN", "").strip()
    file = None if given else location.folder / TOKEN_FILE
    token = kept_secret(file, new_token) if file else given
    if not token:
        raise SetupError(f"{file} is empty. Delete it, and a new admin token is made")
    return token, file
