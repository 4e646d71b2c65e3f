"""The `apply -json` stream: what was planned, what finished and what failed."""

import io
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from typing import Literal

import msgspec

from store.errors import TooLargeError, UnreadableError
from store.terraform.files import Kind, as_utf8, usable_time, wrong_file

ApplyStatus = Literal["succeeded", "failed", "interrupted", "stale"]

MAX_MESSAGES = 2_000_000
# Indented, a message takes many.
MAX_LINES = 20_000_000

_STALE = ("Saved plan is stale", "Saved plan does not match the given state")
_TARGETED = ("Resource targeting is in effect", "Applied changes may be incomplete")


class Diagnostic(msgspec.Struct, frozen=True):
    """`detail` may quote values, secret ones too."""

    severity: str = ""
    summary: str = ""
    detail: str = ""
    address: str = ""


class ApplyLog(msgspec.Struct, omit_defaults=True):
    status: ApplyStatus = "interrupted"
    tool: str = ""
    tool_version: str = ""
    started: datetime | None = None
    finished: datetime | None = None
    targeted: bool = False
    planned: dict[str, str] = {}
    completed: dict[str, str] = {}
    errored: dict[str, str] = {}
    errors: list[Diagnostic] = []

    def statuses(self) -> Callable[[str, Sequence[str]], str]:
        """Return a function that tells from a change's address and actions whether it was done, failed or skipped."""
        failed = {*self.errored, *(it.address for it in self.errors)}

        def status_of(address: str, actions: Sequence[str]) -> str:
            if address in failed:
                return "failed"
            if self.status == "succeeded":
                return "done"
            # A replacement whose second half never began has left the object destroyed, or there twice.
            last = self.completed.get(address)
            return "skipped" if last is None else "done" if len(actions) == 1 or last == actions[-1] else "half done"

        return status_of


class _Resource(msgspec.Struct):
    addr: str = ""


class _Step(msgspec.Struct):
    resource: _Resource = msgspec.field(default_factory=_Resource)
    action: str = ""


class _Summary(msgspec.Struct):
    operation: str = ""


class _Message(msgspec.Struct):
    level: str = msgspec.field(name="@level")
    time: datetime | None = msgspec.field(name="@timestamp", default=None)
    text: str = msgspec.field(name="@message", default="")
    type: str = ""
    terraform: str = ""
    tofu: str = ""
    change: _Step | None = None
    hook: _Step | None = None
    changes: _Summary | None = None
    diagnostic: Diagnostic | None = None


_message = msgspec.json.Decoder(_Message)


def read_apply(body: bytes, *, known_to_have_failed: bool = False) -> ApplyLog:
    """A stream that just stops is an interrupted apply, if anything shows that it was an apply at all."""
    body = as_utf8(body)
    if b"\n" not in body:
        body = body.replace(b"\r", b"\n")
    log, operations, began, was_stopped, message = ApplyLog(), set(), False, False, None
    for message in _messages(body):
        _note(log, message)
        if message.changes:
            operations.add(message.changes.operation)
        began |= message.type == "apply_start" and message.hook is not None and message.hook.action != "read"
        was_stopped |= message.type == "log" and "Interrupt received" in message.text
    if any(error.summary in _STALE for error in log.errors):
        log.status = "stale"
    elif log.errors or log.errored:
        # An interrupt makes errors of the steps that it cancels.
        log.status = "interrupted" if was_stopped else "failed"
    elif operations & {"apply", "destroy"}:
        log.status = "succeeded"
    elif not (message and (began or known_to_have_failed or (log.planned and not operations))):
        raise wrong_file(body, Kind.APPLY)
    return log


def _messages(body: bytes) -> Iterator[_Message]:
    """Lines that are not the tool's, such as a wrapper's or a last one cut short, are passed over."""
    if body.count(b"\n") > MAX_LINES:
        raise TooLargeError(f"this stream has more than the limit of {MAX_LINES:,} lines")
    for count, text in enumerate(_objects(body), 1):
        if count > MAX_MESSAGES:
            raise TooLargeError(f"this stream has more than the limit of {MAX_MESSAGES:,} messages")
        try:
            yield _message.decode(text.rstrip())
        except (msgspec.ValidationError, RecursionError):
            continue
        except (msgspec.DecodeError, UnicodeError) as error:
            # It may be the very error that the apply ended with.
            if b'"@level"' in text and "truncated" not in str(error):
                raise UnreadableError(f"message {count} of this stream is damaged ({error})") from None


def _objects(body: bytes) -> Iterator[bytes]:
    """One object a line, or as `jq .` indents them."""
    indented = bytearray()
    for line in io.BytesIO(body):
        if indented or line.rstrip() == b"{":
            indented += line
            if line.rstrip() == b"}":
                yield bytes(indented)
                indented.clear()
        elif line.lstrip().startswith(b"{"):
            yield line


def _note(log: ApplyLog, message: _Message) -> None:
    if usable_time(message.time):
        log.started, log.finished = log.started or message.time, message.time
    if message.type == "version":
        log.tool = "tofu" if message.tofu else "terraform"
        log.tool_version = (message.tofu or message.terraform)[:40]
    elif message.type == "planned_change" and message.change:
        log.planned[message.change.resource.addr] = message.change.action
    elif message.type in ("apply_complete", "apply_errored") and message.hook:
        outcomes = log.completed if message.type == "apply_complete" else log.errored
        outcomes[message.hook.resource.addr] = message.hook.action
    elif message.diagnostic:
        log.targeted |= message.diagnostic.summary in _TARGETED
        if message.diagnostic.severity == "error":
            log.errors.append(message.diagnostic)
