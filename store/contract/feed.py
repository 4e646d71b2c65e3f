"""Events as the feed shows them."""

from typing import Any

from msgspec import UNSET, Struct, UnsetType


# The feed builds these by the ten thousand, so they take positional arguments and the garbage collector skips them.
class Event(Struct, frozen=True, gc=False):
    """One event of the log. Its `type` and `version` say what `data` holds, and `actor` names the token that wrote it.

    `stack` is `*` for an event that concerns several stacks, or the daemon itself.
    """

    position: int
    id: str
    stack: str
    type: str
    version: int
    time: str
    actor: str | None = None
    data: dict[str, Any] = {}


class EventPage(Struct, frozen=True, kw_only=True):
    """One page of the feed, oldest first. Send `next` as `after` to go on; the feed has no last page.

    `rewound` is sent if the database went back past the reader's position. The page then starts where the two
    timelines agree. `timeline` is the ID of the newest `log.rewound` event, if there is one.
    """

    events: list[Event]
    next: int
    rewound: bool | UnsetType = UNSET
    timeline: str | UnsetType = UNSET
