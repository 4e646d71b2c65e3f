"""The `check` blocks that fail in a plan. One that is `unknown` waits for the apply, and has not failed."""

from collections.abc import Iterable

import msgspec

MAX_CHECKS = 200
MAX_MESSAGES = 10
MAX_MESSAGE_LENGTH = 10_000
# A message is never cut before it is redacted, because half a secret would not be recognised.
_TOO_LONG = f"(a message of over {MAX_MESSAGE_LENGTH} characters)"


class FailedCheck(msgspec.Struct, frozen=True, order=True):
    address: str
    # This is `fail`, or `error` where the condition could not be evaluated.
    status: str
    # These may quote any value. Terraform leaves out a message that it knows to be sensitive.
    messages: tuple[str, ...] = ()


class _Address(msgspec.Struct, frozen=True):
    kind: str = ""
    to_display: str = ""


class _Problem(msgspec.Struct):
    message: str = ""


class CheckResult(msgspec.Struct):
    """An entry of the plan's `checks`, or one of its instances."""

    address: _Address = _Address()
    status: str = ""
    problems: list[_Problem] | None = None
    instances: list["CheckResult"] | None = None


def failed_checks(results: Iterable[CheckResult]) -> list[FailedCheck]:
    """Other kinds are conditions, which fail the plan itself. The order is fixed, so equal lists are one blob."""
    instances = (it for block in results if block.address.kind == "check" for it in block.instances or [block])
    return sorted(_failed(it) for it in instances if it.status in ("fail", "error"))[:MAX_CHECKS]


def _failed(result: CheckResult) -> FailedCheck:
    messages = [it.message for it in result.problems or () if it.message][:MAX_MESSAGES]
    kept = tuple(it if len(it) <= MAX_MESSAGE_LENGTH else _TOO_LONG for it in messages)
    return FailedCheck(result.address.to_display, result.status, kept)
