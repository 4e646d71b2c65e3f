"""Keeping the stacks of an entry's pattern up to date, as its watcher sees them."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Future

from store.scan.stacks import FoundStack
from store.watch.entries import Pattern, Repository, Watched
from store.watch.environment import for_log
from store.watch.orders import CheckResult
from store.watch.requests import FAILURES

log = logging.getLogger(__name__)

# A workspace can be made, or a folder first applied, with no commit to show it.
MAX_SEARCH_PAUSE_SECONDS = 3600


class PatternStacks:
    def __init__(self, pattern: Pattern, retry_seconds: float) -> None:
        self.pattern, self._retry_seconds = pattern, retry_seconds
        # None until a search has succeeded.
        self.found: dict[str, list[FoundStack]] | None = None
        self.failure: CheckResult | None = None
        self.running: Future[CheckResult] | None = None
        self._tip: str | None = None
        self._thorough_at, self._is_stale, self._was_thorough = 0.0, False, False

    def stacks(self) -> list[Watched]:
        return [self.pattern.stack(it) for stacks in (self.found or {}).values() for it in stacks]

    def note_fetch(self, source: Repository | str, tip: str | None) -> None:
        """Any check's fetch may bring the commit that adds or removes a stack."""
        own = self.pattern.template.recipe.source
        if (
            isinstance(source, Repository)
            and isinstance(own, Repository)
            and (source.url, source.ref) == (own.url, own.ref)
        ):
            self._is_stale |= tip is not None and tip != self._tip

    def start_if_due(self, start: Callable[["PatternStacks", bool], Future[CheckResult]]) -> None:
        is_thorough = time.monotonic() >= self._thorough_at
        if self.running is None and (is_thorough or (self._is_stale and not self.failure)):
            self.running, self._is_stale, self._was_thorough = start(self, is_thorough), False, is_thorough

    def collect(self) -> bool:
        """Return whether a search has just ended."""
        if self.running is None or not self.running.done():
            return False
        ending, self.running = self.running.result(), None
        recipe, label = self.pattern.template.recipe, self.pattern.label
        self.failure = None if ending.result == "checked" else ending
        if self.failure:
            self._thorough_at = time.monotonic() + self._retry_seconds
            why = f"{FAILURES.get(ending.result, '')} {for_log(ending.said, recipe.secrets)}"
            log.warning("the stacks of %s could not be looked for: %s", label, why.strip())
            return True
        if self._was_thorough:
            pause = min(self.pattern.template.schedule.interval or MAX_SEARCH_PAUSE_SECONDS, MAX_SEARCH_PAUSE_SECONDS)
            self._thorough_at = time.monotonic() + pause
        self.found, self._tip = ending.found, ending.tip
        if not any(ending.found.values()):
            log.warning("%s matches no folder that has a state", label)
        return True
