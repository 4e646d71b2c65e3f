"""What to do about a finding, as data, and the advice that is worded from it."""

from collections.abc import Iterator, Sequence
from typing import Literal

import msgspec
from msgspec.structs import replace

from store.drift.changes.blanks import is_blank
from store.values.model import ABSENT, Sensitive, Value, bare, has_sensitive
from store.values.text import Part, Quote, ResourceName, Text

Action = Literal[
    # These actions edit the source.
    "set",
    "unset",
    "move",
    "encode",
    "ignore",
    "forget",
    "import",
    "stabilise",
    # These actions leave the source alone.
    "apply",
    "wait",
    "undo",
    "report",
    "fix-root",
    "manual",
]


_SEE = "which `terraform show -json` prints under the plan's `before`"


class ProposedRemedy(msgspec.Struct, frozen=True):
    """A remedy is one thing to try. A finding lists its remedies in the order in which to try them."""

    action: Action
    address: ResourceName = ""
    # This is the path that the configuration writes, as text.
    path: str = ""
    value: Value = ABSENT
    # For `move` and `encode`, the attribute to move the value to.
    target: str = ""
    # The value is a list of nested blocks, which HCL does not write with `=`.
    blocks: bool = False
    # It writes into the source what someone or something else chose, so it is the user's decision.
    adopts: bool = False
    # These words go before the instruction: "If that value will do".
    condition: Text | str = ""
    # These go after it. For an action with no instruction of its own, they are the instruction.
    note: Text = ()
    # The note says it all, as a provider file's advice does.
    note_only: bool = False
    # A provider file asks for this very edit.
    prescribed: bool = False
    # What it adopts gives more access or less protection, so the advice warns of it and does not recommend it.
    widens: bool = False
    # The plan is empty only after one apply.
    needs_apply: bool = False


def say(action: Action, *words: Part) -> ProposedRemedy:
    return ProposedRemedy(action, note=words)


def unworded(remedy: ProposedRemedy) -> ProposedRemedy:
    """Keep a remedy as data, and leave it out of the advice."""
    return replace(remedy, condition="", note=(), note_only=True)


def advice(remedies: Sequence[ProposedRemedy]) -> Text:
    parts: list[Part] = []
    for remedy in remedies:
        for sentence in filter(None, (_instruction(remedy), remedy.note)):
            parts += (" ", *sentence) if parts else sentence
    return tuple(parts)


def _instruction(remedy: ProposedRemedy) -> Text:
    first, *rest = _imperative(remedy) or ("",)
    if not first or remedy.note_only:
        return ()
    if not remedy.condition:
        return (f"{str(first)[0].upper()}{str(first)[1:]}", *rest, ".")
    condition = (remedy.condition,) if isinstance(remedy.condition, str) else remedy.condition
    return (*condition, f", {first}", *rest, ".")


def _imperative(remedy: ProposedRemedy) -> Text:
    path = remedy.path
    match remedy.action:
        case "set" if has_sensitive(remedy.value):
            return (
                f"set {path}, at the place that its secret comes from, to the value that the service returns, " + _SEE,
            )
        case "set" if remedy.blocks:
            return tuple(_blocks(path, remedy.value))
        case "set":
            return (f"write {path} as ", Quote(remedy.value))
        case "unset":
            return (f"take {path} out of the configuration",)
        case "move":
            return (f"set {remedy.target} instead of {path}",)
        case "ignore":
            return (f"add `lifecycle {{ ignore_changes = [{path}] }}` to ", remedy.address)
        case "import":
            return ("add an import block for ", remedy.address, ", whose ID was ", Quote(remedy.value))
        case "forget":
            keep = "`lifecycle { destroy = false }`, without which the shared object is deleted"
            return (
                "replace ",
                remedy.address,
                f" with a removed block that has {keep}",
            )
    return ()


def _blocks(path: str, value: Value) -> Iterator[str | Quote]:
    blocks = [it for it in value if isinstance(it, dict)] if isinstance(value, list) else []
    yield f"make {path} " + ("one block" if len(blocks) == 1 else f"{len(blocks)} blocks")
    for at, block in enumerate(blocks):
        yield " with " if len(blocks) == 1 else "; one with " if at else ": one with "
        yield from _arguments(block)


def _arguments(block: dict[str, Value]) -> Iterator[str | Quote]:
    members = [(name, member) for name, member in block.items() if not is_blank(member)]
    yield "" if members else "no arguments"
    for at, (name, member) in enumerate(members):
        yield ", " if at else ""
        if holds_objects(member) and not isinstance(member, Sensitive):
            for number, inner in enumerate(it for it in _elements(member) if isinstance(it, dict)):
                yield from (", " if number else "", f"a nested {name} block (", *_arguments(inner), ")")
        else:
            yield from (f"{name} = ", Quote(member))


def _elements(value: Value) -> list[Value]:
    return value if isinstance(value, list) else []


def holds_objects(value: Value) -> bool:
    return any(isinstance(bare(element), dict) for element in _elements(bare(value)))
