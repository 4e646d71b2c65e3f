"""The daemon's two background jobs: its own checks, and the watch for silence."""

import asyncio

from store.pipeline.uploads.client import Client
from store.pipeline.uploads.trust import Trust
from store.service.access import DAEMON
from store.service.maintenance.opening import Location
from store.service.store import Store
from store.settings import Checks, Settings
from store.watch.scheduling.conditions import sweep
from store.watch.scheduling.watches import WatchQuery, list_watches
from store.watch.watcher import Watcher

# How long watchers get to catch up after the daemon's own absence.
CATCH_UP_SECONDS = 300


async def notice_silence(store: Store, checks: Checks) -> None:
    clock = asyncio.get_running_loop().time
    overdue = (checks.check_overdue_seconds, checks.replan_overdue_seconds)
    settled = clock() + min(
        CATCH_UP_SECONDS, *overdue, checks.unrecorded_apply_seconds, checks.unapplied_source_seconds
    )
    while True:
        await asyncio.sleep(checks.poll_seconds)
        await asyncio.to_thread(sweep, store, checks, just_started=clock() < settled)


async def run_checks(store: Store, settings: Settings, url: str, token: str, trust: Trust) -> None:
    """The daemon is a watcher like any other, at `url`. Cancelling this ends the checks that are running."""
    if not settings.watch and not (await asyncio.to_thread(list_watches, store, DAEMON, WatchQuery(limit=1))).watches:
        await asyncio.Event().wait()  # Nothing to check, and no earlier list to withdraw.
    with Client(url, token, trust) as client:
        watcher = Watcher(client, settings, name="daemon", work_folder=Location.of(settings).folder / "checks")
        running = asyncio.ensure_future(asyncio.to_thread(watcher.run))
        try:
            await asyncio.shield(running)
        finally:
            watcher.stop()
            await asyncio.wait([running])
