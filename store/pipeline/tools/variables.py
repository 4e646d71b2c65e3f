"""The variables that a step needs again: ephemeral ones, and those in a module's source."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from store.errors import UnreadableError
from store.pipeline.source.files import configuration_files
from store.terraform import hcl
from store.terraform.protobuf import Message
from store.text import decode_text

# The fields of `tfplan` that name the variables to give again, in Terraform and in OpenTofu.
_APPLY_TIME_FIELDS = (28, 22)
_NAME = re.compile(rb"[A-Za-z_][\w-]*")
_CONST = re.compile(rb'\bconst"?\s*[=:]')


class _Declaration(msgspec.Struct):
    ephemeral: bool | str = False


class _JsonFile(msgspec.Struct):
    variable: dict[str, _Declaration] = {}


def ephemeral_variables(members: Mapping[str, bytes], folder: Path) -> set[str]:
    """A plan's JSON lists such a variable's default as if it were its value. An encrypted plan has no `members`."""
    names = {name for file, text in configuration_files(folder).items() for name in _declared(file, text or b"")}
    with suppress(KeyError, UnreadableError):
        parts = Message(members["tfplan"]).parts
        names |= {it.decode() for field in _APPLY_TIME_FIELDS for it in parts.get(field, ()) if _NAME.fullmatch(it)}
    return names


def _declared(file: str, content: bytes) -> Iterator[str]:
    if b"ephemeral" not in content:
        return
    with suppress(UnreadableError, UnicodeError, msgspec.DecodeError):
        source = decode_text(content).encode()
        if file.endswith(".json"):
            declared = msgspec.json.decode(source, type=_JsonFile).variable
            yield from (name for name, it in declared.items() if it.ephemeral in (True, "true"))
            return
        for block in hcl.blocks(hcl.parse(source), "variable"):
            if any(hcl.unquoted(it.value) == "true" for it in hcl.attributes(block.body, "ephemeral")):
                yield from block.labels[:1]


def has_constant_variables(folder: Path) -> bool:
    return any(_CONST.search(text or b"") for text in configuration_files(folder).values())
