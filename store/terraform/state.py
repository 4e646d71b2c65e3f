"""Cutting a state into its instances, so that each can be stored once and the file put together byte for byte."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

import msgspec

from store.errors import TooLargeError, UnreadableError
from store.terraform.addresses import instance_address, provider_address, resource_address, shown_address
from store.terraform.files import Kind, Yielding, check_elements, check_resources, unwrapped, wrong_file
from store.terraform.instance import Identity

Form = Literal["state", "show", "encrypted", "opaque"]

OUTPUTS = Identity("", "", "outputs", "", "")
_MAX_SERIAL = 2**63 - 1
_MAX_LABEL = 200
_TRIES = 8  # Braces to try before a full search: between two instances there is one at most.


class Piece(msgspec.Struct, gc=False):
    """An instance, or the outputs, with the bytes that stand before it."""

    who: Identity
    body: msgspec.Raw
    remote_id: bytes = b""
    glue: bytes = b""
    # What the store calls `body`, once it has worked that out.
    name: bytes = b""


# By all that a resource says of its instances: module, mode, type, name and provider.
_ByResource = dict[tuple[str, str, str, str, str], list[Piece]]


@dataclass
class StateFile:
    """`glue + body` of each piece and then `tail` give the file, unless `whole` says that `tail` alone does."""

    form: Form
    tail: bytes
    serial: int | None = None
    lineage: str | None = None
    terraform_version: str = ""
    pieces: list[Piece] = field(default_factory=list)
    whole: bool = True
    cut_off: bool = False
    # Why it is opaque, if that is a limit.
    past_limit: str = ""
    # What the decoder could not read, if that is why.
    fault: str = ""
    # The same pieces, for the next split to look its own up in.
    by_resource: _ByResource = field(default_factory=dict, compare=False)

    def as_opaque(self) -> "StateFile":
        pieces = () if self.whole else self.pieces
        body = b"".join([*(piece.glue + bytes(piece.body) for piece in pieces), self.tail])
        return StateFile("opaque", body, self.serial, self.lineage)


class _Resource(Yielding, gc=False):
    type: str
    name: str
    mode: str = "managed"
    module: str = ""
    provider: str = ""
    instances: tuple[msgspec.Raw, ...] = ()


class _Module(msgspec.Struct):
    address: str = ""
    resources: list[msgspec.Raw] = []
    child_modules: list["_Module"] = []


class _Values(msgspec.Struct):
    outputs: msgspec.Raw = msgspec.Raw()
    root_module: _Module = msgspec.field(default_factory=_Module)


class _Header(msgspec.Struct):
    serial: int | None = None
    lineage: str | None = None


class _File(_Header):
    version: int = 0
    terraform_version: str = ""
    outputs: msgspec.Raw = msgspec.Raw()
    resources: list[_Resource] | None = None
    encrypted_data: msgspec.Raw = msgspec.Raw()
    format_version: str = ""
    values: _Values | None = None


class _Id(msgspec.Struct, gc=False):
    id: msgspec.Raw = msgspec.Raw()


class _Keys(msgspec.Struct, gc=False):
    index_key: int | str | None = None
    deposed: str = ""
    provider: str = ""
    attributes: _Id | None = None


class _Shown(msgspec.Struct, gc=False):
    address: str
    type: str
    mode: str = "managed"
    index: int | str | None = None
    provider_name: str = ""
    deposed_key: str = ""
    values: _Id | None = None


_file, _keys, _shown = (msgspec.json.Decoder(_File), msgspec.json.Decoder(_Keys), msgspec.json.Decoder(_Shown))
_UNREADABLE = (msgspec.DecodeError, UnicodeError, RecursionError)


def split_state(body: bytes, earlier: StateFile | None = None) -> StateFile:
    """Never fails: what cannot be understood is kept as one opaque piece.

    `earlier`, a state of the same stack, only saves time: an instance that it has too is not read or named again.
    """
    by_resource: _ByResource = {}
    try:
        check_elements(body)
        file = _file.decode(body)
        form = _form(file)
        check_resources(_count(file))
        known = earlier.by_resource if earlier else {}
        pieces = list(_pieces(file, known, by_resource)) if form in ("state", "show") else []
    except TooLargeError as error:
        return replace(_opaque(body), past_limit=str(error))
    except _UNREADABLE as error:
        return replace(_opaque(body), fault=str(error))
    state = StateFile(form, body, _serial(file), _label(file.lineage), _label(file.terraform_version) or "", pieces)
    state.by_resource = by_resource
    end = _locate(body, pieces)
    if end is not None:
        state.tail, state.whole = body[end:], False
    return state


def read_state_copy(body: bytes) -> tuple[bytes, StateFile]:
    """An uploaded state, which unlike the backend's must be a state."""
    body = unwrapped(body)
    state = split_state(body)
    if state.past_limit:
        raise TooLargeError(state.past_limit)
    if state.form == "opaque" or (state.form == "show" and not state.pieces and b'"provider_schemas"' in body):
        raise wrong_file(body, Kind.STATE, state.fault or "only format 4, from Terraform 0.12 on, can be read")
    if state.form == "show" and b'"planned_values"' in state.tail:
        raise wrong_file(body, Kind.STATE)
    return body, state


def with_header(body: bytes, serial: int, lineage: str | None) -> bytes:
    """The same state under another serial and lineage, with every other byte as it was."""
    try:
        fields = msgspec.json.decode(body, type=dict[str, msgspec.Raw])
    except _UNREADABLE:
        fields = {}
    if "serial" not in fields:
        raise UnreadableError("this version has no serial, so Terraform could not use it")
    for name, value in (("serial", serial), ("lineage", lineage)):
        if name in fields and value is not None:
            body = _replace_field(body, name, msgspec.json.encode(value))
    return body


def _replace_field(body: bytes, name: str, text: bytes) -> bytes:
    fields = msgspec.json.decode(body, type=dict[str, msgspec.Raw])
    at = 0
    for key, raw in fields.items():
        label = msgspec.json.encode(key)
        found = body.find(label, at)
        start = body.find(raw, found + len(label))
        if min(found, start) < 0:
            # Edited by hand: a key is escaped, or stands twice.
            return msgspec.json.encode(fields | {name: msgspec.Raw(text)})
        at = start + len(raw)
        if key == name:
            return body[:start] + text + body[at:]
    return body


def _form(file: _File) -> Form:
    if len(file.encrypted_data):
        return "encrypted" if file.lineage else "opaque"
    if file.version == 4:
        return "state"
    return "show" if file.format_version else "opaque"


def _count(file: _File) -> int:
    modules = [file.values.root_module] if file.values else []
    for module in modules:
        modules += module.child_modules
    return sum(len(it.resources) for it in modules) + sum(len(it.instances) for it in file.resources or ())


def _opaque(body: bytes) -> StateFile:
    cut_off = False
    try:
        header = msgspec.json.decode(body, type=_Header)
    except _UNREADABLE as error:
        header, cut_off = _Header(), "truncated" in str(error) and body.lstrip()[:1] in (b"{", b"")
    return StateFile("opaque", body, _serial(header), _label(header.lineage), cut_off=cut_off)


def _serial(header: _Header) -> int | None:
    return header.serial if header.serial is not None and 0 <= header.serial <= _MAX_SERIAL else None


def _label(text: str | None) -> str | None:
    return text if text and len(text) <= _MAX_LABEL and text.isprintable() else None


def _pieces(file: _File, known: _ByResource, by_resource: _ByResource) -> Iterator[Piece]:
    outputs = file.values.outputs if file.values else file.outputs
    if len(outputs) > len("null"):
        yield Piece(OUTPUTS, outputs)
    if file.values:
        yield from _shown_pieces(file.values.root_module)
    providers: dict[str, str] = {}
    for resource in file.resources or ():
        key = (resource.module, resource.mode, resource.type, resource.name, resource.provider)
        twins, pieces = known.get(key, ()), by_resource.setdefault(key, [])
        for at, raw in enumerate(resource.instances):
            if at < len(twins) and (twin := twins[at]).body == raw:
                piece = Piece(twin.who, raw, twin.remote_id, b"", twin.name)
            else:
                piece = _read_piece(resource, raw, providers)
            pieces.append(piece)
            yield piece


def _read_piece(resource: _Resource, raw: msgspec.Raw, providers: dict[str, str]) -> Piece:
    keys = _keys.decode(raw)
    reference = keys.provider or resource.provider
    provider = providers.get(reference) or providers.setdefault(reference, provider_address(reference))
    address = resource_address(resource.module, resource.mode, resource.type, resource.name)
    who = Identity(instance_address(address, keys.index_key), keys.deposed, resource.mode, resource.type, provider)
    return Piece(who, raw, bytes(keys.attributes.id) if keys.attributes else b"")


def with_body(piece: Piece, body: bytes) -> Piece | None:
    """Return the piece with other bytes, or None unless they are one JSON object that is of the same instance."""
    try:
        check_elements(body)
        was, now = (_keys.decode(it) for it in (piece.body, body)) if piece.who != OUTPUTS else (_Keys(), _Keys())
        raw = msgspec.json.decode(body, type=msgspec.Raw)
    except (*_UNREADABLE, TooLargeError):
        return None
    is_same = (was.index_key, was.deposed, was.provider) == (now.index_key, now.deposed, now.provider)
    if not (is_same and body.startswith(b"{") and len(raw) == len(body) > len("null")):
        return None
    return Piece(piece.who, raw, bytes(now.attributes.id) if now.attributes else b"", piece.glue)


def _shown_pieces(module: _Module) -> Iterator[Piece]:
    for raw in module.resources:
        shown = _shown.decode(raw)
        address = shown_address(module.address, shown.address, shown.index)
        who = Identity(address, shown.deposed_key, shown.mode, shown.type, shown.provider_name)
        yield Piece(who, raw, bytes(shown.values.id) if shown.values else b"")
    for child in module.child_modules:
        yield from _shown_pieces(child)


def _locate(body: bytes, pieces: list[Piece]) -> int | None:
    """Give each piece its glue, and return where the last ends; None if the file has them in another order."""
    end = 0
    for piece in pieces:
        start = _find(body, piece.body, end)
        if start < 0:
            for other in pieces:
                other.glue = b""
            return None
        piece.glue, end = body[end:start], start + len(piece.body)
    return end


def _find(body: bytes, raw: msgspec.Raw, start: int) -> int:
    at = start - 1
    for _ in range(_TRIES):
        at = body.find(b"{", at + 1)
        if at >= 0 and body.startswith(raw, at):
            return at
    return body.find(raw, start)
