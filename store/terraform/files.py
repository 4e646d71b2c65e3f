"""Files as people save them, and what to say when one is not what it was sent as."""

import codecs
import json
import re
from collections.abc import Callable
from datetime import MAXYEAR, MINYEAR, datetime
from enum import Enum
from typing import TypeVar

import msgspec

from store.errors import TooLargeError, UnreadableError
from store.text import decode_text
from store.values.codec import MAX_ELEMENTS, holds_more

T = TypeVar("T")

MAX_RESOURCES = 1_000_000
# Terraform's files average over 20. A large file of tinier elements would take many times its size in memory.
MIN_BYTES_AN_ELEMENT = 8
_MAX_WRAPPER_LINES = 100_000

# What the setup-terraform wrapper and Actions add around the tool's own output.
_WRAPPER_LINE = re.compile(rb"^(?:\[command\]|::[a-z-]+[ :]).*$", re.MULTILINE)
_BLANK_TAIL = 1024  # Stripping the whole file would copy it.
_NAMING_KEYS = 2_000_000  # Enough of a stream's first line to tell what it is.


class Kind(Enum):
    """What a file is, and the command that makes one."""

    PLAN = ("a plan in JSON", "terraform show -json PLANFILE")
    STATE = ("a state", "terraform state pull")
    APPLY = ("an apply stream", "terraform apply -json PLANFILE")
    SCHEMA = ("a provider schema", "terraform providers schema -json")


class Yielding(msgspec.Struct, gc=False):
    """For what a large file has thousands of. The decoder lets other threads run only while it calls into Python."""

    def __post_init__(self) -> None:
        pass


def as_utf8(body: bytes) -> bytes:
    """Undoes what PowerShell does to redirected output. UTF-8 is not decoded, for a file may be very large."""
    if not json.detect_encoding(body).startswith("utf-16"):
        return body.removeprefix(codecs.BOM_UTF8)
    try:
        return decode_text(body).encode()
    except UnicodeError:
        raise UnreadableError("this file starts as UTF-16 but is cut off or damaged") from None


def unwrapped(body: bytes) -> bytes:
    """The tool's own JSON document, without another encoding or a wrapper's lines."""
    body = as_utf8(body)
    tail = body[-_BLANK_TAIL:]
    last_line = body.rfind(b"\n", 0, len(body) - len(tail) + len(tail.rstrip())) + 1
    if body.startswith(b"{") and not body.startswith(b"::", last_line):
        return body
    return _WRAPPER_LINE.sub(b"", body, _MAX_WRAPPER_LINES).strip()


def check_elements(body: bytes) -> None:
    limit = max(MAX_ELEMENTS, len(body) // MIN_BYTES_AN_ELEMENT)
    if holds_more(body, b",", limit):
        raise TooLargeError(f"this file has more than {limit:,} elements, the limit for one of its size")


def check_resources(count: int) -> None:
    if count > MAX_RESOURCES:
        raise TooLargeError(f"this file has more than the limit of {MAX_RESOURCES:,} resources")


def usable_time(time: datetime | None) -> datetime | None:
    """Only one with a zone, and far enough from the calendar's ends to be told in any other."""
    return time if time and time.tzinfo and MINYEAR < time.year < MAXYEAR else None


def decode(body: bytes, shape: type[T], wanted: Kind, fits: Callable[[T], bool]) -> T:
    """Read an unwrapped document, or refuse it with what it is instead."""
    check_elements(body)
    try:
        document = msgspec.json.decode(body, type=shape)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise wrong_file(body, wanted, str(error)) from None
    except RecursionError:
        raise UnreadableError("this file is nested too deeply to be Terraform's") from None
    if not fits(document):
        raise wrong_file(body, wanted)
    return document


def wrong_file(body: bytes, wanted: Kind, fault: str = "") -> UnreadableError:
    name, command = wanted.value
    found = describe(body)
    if found == name:
        return UnreadableError(f"this is {name}, but it is damaged ({fault or 'parts are missing'}). Run `{command}`")
    return UnreadableError(f"this is {found}, not {name}. Send the output of `{command}`")


def describe(body: bytes) -> str:
    if not body.strip():
        return "an empty file"
    if body.startswith(b"PK\x03\x04"):
        return "a binary plan file"
    keys = _top_keys(body) or _top_keys(body[:_NAMING_KEYS].split(b"\n", 1)[0])
    if keys is None:
        return _describe_other(body)
    if "@level" in keys:
        applied = re.search(rb'"operation":\s*"(apply|destroy)"|"apply_errored"', body)
        return Kind.APPLY.value[0] if applied else "the progress stream of `plan -json` or `refresh -json`"
    if "encrypted_data" in keys:
        return "an encrypted OpenTofu " + ("state" if "lineage" in keys else "plan file")
    if keys & {"planned_values", "resource_changes"}:
        return Kind.PLAN.value[0]
    if "provider_schemas" in keys:
        return Kind.SCHEMA.value[0]
    if keys >= {"version", "serial"} or keys >= {"format_version", "values"} or keys == {"format_version"}:
        return Kind.STATE.value[0]
    return "a JSON object that Terraform does not write" if keys else "an empty JSON object"


def _describe_other(body: bytes) -> str:
    if not body.lstrip().startswith((b"{", b"[")):
        return "Terraform's text output" if re.search(rb"Terraform|OpenTofu", body[:4096]) else "not JSON at all"
    try:
        body.decode()
        msgspec.json.decode(body, type=msgspec.Raw)
    except UnicodeError:
        return "text that is neither UTF-8 nor UTF-16"
    except (msgspec.DecodeError, RecursionError) as error:
        return f"JSON that is cut off or damaged ({error})"
    return "a JSON list"


def _top_keys(body: bytes) -> set[str] | None:
    try:
        check_elements(body)
        return set(msgspec.json.decode(body, type=dict[str, msgspec.Raw]))
    except (msgspec.DecodeError, UnicodeError, RecursionError, TooLargeError):
        return None
