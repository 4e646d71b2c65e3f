"""What the daemon says of itself, and of a request that it refuses."""

from msgspec import Struct


class Health(Struct, frozen=True, kw_only=True):
    """The daemon is well. One that is not answers with a problem."""

    status: str = "ok"


class Problem(Struct, frozen=True, kw_only=True):
    """A request was refused, and `detail` names the cause. The form is that of RFC 9457."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
