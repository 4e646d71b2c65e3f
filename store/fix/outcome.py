"""How `driftlog fix` ended, and what became of each finding."""

from typing import Literal

from msgspec import Struct


class FindingFix(Struct, frozen=True, kw_only=True):
    """A finding is `fixed` if a plan proved it gone, `unproved` if it has an edit that no plan can prove, or `left`.

    `action` is that of the remedy that was written, and `summary` says what it writes. A finding that went with
    another's edit has no action. `reasons` say why other remedies were not written, and `advice` what to do instead.
    """

    id: str
    address: str
    path: str
    cause: str
    status: Literal["fixed", "unproved", "left"]
    action: str | None = None
    summary: str | None = None
    reasons: list[str] = []
    advice: str | None = None


class FixOutcome(Struct, frozen=True, kw_only=True):
    """`diff` holds every edit, with paths from the job's folder, and `git apply` takes it with `apply_flags`.

    If it is `redacted`, a changed line holds a secret and is left out, so the diff does not apply.
    """

    stack: str
    exit_code: int
    findings: list[FindingFix] = []
    diff: str = ""
    files: list[str] = []
    apply_flags: list[str] = []
    redacted: bool = False
    written: bool = False
    # This counts the plans of the copy, the one without an edit included.
    plans: int = 0
    notes: list[str] = []
    problem: str | None = None
