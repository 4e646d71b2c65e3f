"""What a plan of an edited copy of the source showed about one remedy."""

from typing import Annotated

from msgspec import Meta, Struct

MAX_PATCH_LENGTH = 50_000
MAX_REASON_LENGTH = 2000

_Id = Annotated[str, Meta(pattern=r"^[\w-]{1,64}\Z")]


class FixReport(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A plan of an edited copy proved or refuted a remedy. A remedy that was not planned is neither.

    `plan` is the ID of the check that showed the finding, and `remedy` is the `id` of one of the finding's remedies.
    `patch` is a unified diff, which a proof needs. `reason` says what the patch writes, or why it did not hold.
    """

    finding: _Id
    plan: _Id
    remedy: _Id
    proved: bool
    patch: Annotated[str, Meta(max_length=MAX_PATCH_LENGTH)] = ""
    reason: Annotated[str, Meta(max_length=MAX_REASON_LENGTH)] = ""


class FixReceipt(Struct, frozen=True, kw_only=True):
    """A result is on record. If the daemon had it already, `new` is false and `id` is that of the earlier event."""

    id: str
    position: int
    new: bool


class ProvedPatch(Struct, frozen=True, kw_only=True):
    """With this patch, a plan of `commit` no longer showed the finding. `remedy` is the ID of what it carries out.

    `diff` is a unified diff. If `redacted` is true, some of its lines are hidden and it does not apply. `command`,
    run in the stack's folder, proves the fix again and writes it.
    """

    remedy: str
    action: str
    diff: str
    redacted: bool
    summary: str
    command: str
    commit: str | None = None
    time: str

    def lines(self) -> list[str]:
        """Return the diff's lines for display, without their endings and tabs."""
        return [line.removesuffix("\r").expandtabs(4) for line in self.diff.removesuffix("\n").split("\n")]


class RefutedRemedy(Struct, frozen=True, kw_only=True):
    """A plan showed that this remedy does not work, so the finding no longer advises it."""

    remedy: str
    action: str
    reason: str
    time: str
