"""A verdict names what it repeats of earlier ones, so that a finding which stays open is written once.

Each list of a stored `plan.judged` is laid out as spans of the items that it, or an earlier event, wrote in full. A
list that has not changed at all is the position of the event with those spans. Nothing leads further than that, so
reading costs the same at any age. Events are never erased, so what is named is always there.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from msgspec.structs import replace

from store.events.envelope import LogEvent
from store.events.types import FindingRecord, PlanJudged, Span

_LISTS = ("findings", "unopened", "undoes")
_EVENTS_KEPT = 256


@dataclass
class Written:
    # Each item, less its evidence, with the position of the event that wrote it and its number there.
    places: dict[FindingRecord | str, tuple[int, int]] = field(default_factory=dict)
    # Each whole list, with the position of the event that spells out its spans.
    layouts: dict[tuple[Span, ...], int] = field(default_factory=dict)


class Judgements:
    """This fills in stored verdicts during one pass over the log.

    `stored` gives the event at a position as it is stored.
    """

    def __init__(self, stored: Callable[[int], LogEvent]) -> None:
        self._at = lru_cache(_EVENTS_KEPT)(lambda position: stored(position).data_as(PlanJudged))

    def whole(self, event: LogEvent) -> LogEvent:
        """Fill in all that a verdict repeats from earlier ones. Any other type of event is whole already."""
        judged = event.data
        if not isinstance(judged, PlanJudged):
            return event
        lists = {name: tuple(self._items(judged, name)) for name in judged.layout}
        layout = {name: ((0, 0, len(items)),) for name, items in lists.items()}
        return replace(event, data=replace(judged, **lists, layout=layout))

    def written_by(self, positions: Iterable[int]) -> dict[str, Written]:
        """Return what the verdicts at these positions hold, by the name of the list."""
        found = {name: Written() for name in _LISTS}
        for position in sorted(positions):
            for name in self._at(position).layout:
                spans = self._spans(position, name)
                found[name].layouts[spans] = self._spans_position(position, name)
                for at, start, count in spans:
                    items = enumerate(getattr(self._at(at), name)[start : start + count], start)
                    found[name].places.update((_citing(item, ()), (at, number)) for number, item in items)
        return found

    def _items(self, judged: PlanJudged, name: str) -> Iterator[Any]:
        layout = judged.layout[name]
        for at, start, count in self._spans(layout, name) if isinstance(layout, int) else layout:
            items = getattr(self._at(at) if at else judged, name)[start : start + count]
            yield from (_citing(item, judged.evidence) for item in items) if at else items

    def _spans_position(self, position: int, name: str) -> int:
        """Return the position of the event that spells out the spans of this one's list."""
        layout = self._at(position).layout.get(name)
        return layout if isinstance(layout, int) else position

    def _spans(self, position: int, name: str) -> tuple[Span, ...]:
        home = self._spans_position(position, name)
        spans = self._at(home).layout.get(name, ())
        assert not isinstance(spans, int)
        return tuple((at or home, start, count) for at, start, count in spans)


def shortened(judged: PlanJudged, written: dict[str, Written]) -> PlanJudged:
    """Shorten a whole verdict to its stored form. All of its findings cite the same evidence."""
    records = (*judged.findings, *judged.unopened)
    lists: dict[str, Any] = {}
    layout: dict[str, tuple[Span, ...] | int] = {}
    for name in _LISTS:
        if items := getattr(judged, name):
            lists[name], spans = _without_repeats(written[name].places, items)
            layout[name] = written[name].layouts.get(spans, spans)
    return replace(judged, **lists, layout=layout, evidence=records[0].evidence if records else ())


def _citing(item: FindingRecord | str, evidence: tuple[int, ...]) -> FindingRecord | str:
    return replace(item, evidence=evidence) if isinstance(item, FindingRecord) else item


def _without_repeats(
    places: dict[Any, tuple[int, int]], items: Iterable[Any]
) -> tuple[tuple[Any, ...], tuple[Span, ...]]:
    """Return the items that no earlier event holds, and the spans from which the whole list can be rebuilt."""
    fresh: list[Any] = []
    spans: list[Span] = []
    for item in items:
        at, number = places.get(_citing(item, ()), (0, len(fresh)))
        if not at:
            fresh.append(item)
        if spans and (spans[-1][0], sum(spans[-1][1:])) == (at, number):
            spans[-1] = (at, spans[-1][1], spans[-1][2] + 1)
        else:
            spans.append((at, number, 1))
    return tuple(fresh), tuple(spans)
