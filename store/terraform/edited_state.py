"""Cutting up a state that differs from the last one only in its serial and inside some instances.

Most applies write such a state. Its other bytes are compared and not parsed, and are valid because they were before.
"""

import re
from dataclasses import replace

from msgspec import structs

from store.terraform.state import Piece, StateFile, split_state, with_body

_SERIAL = re.compile(rb'"serial":\s*(0|[1-9][0-9]{0,17})(?=[\s,])')
# So much of the next instance tells where an edited one ends.
_ANCHOR_BYTES = 24


def split_after(body: bytes, earlier: StateFile | None) -> StateFile:
    """Return what `split_state` would."""
    is_usable = earlier and earlier.form == "state" and earlier.pieces and not earlier.whole
    return (earlier and is_usable and _as_edited(body, earlier)) or split_state(body, earlier)


def _as_edited(body: bytes, earlier: StateFile) -> StateFile | None:
    pieces, first = list(earlier.pieces), earlier.pieces[0]
    was = _SERIAL.search(first.glue)
    now = was and _SERIAL.match(body, was.start())
    top_level = b"".join([*(it.glue for it in pieces[:2]), earlier.tail])
    if not (was and now and int(was[1]) == earlier.serial and top_level.count(b'"serial"') == 1):
        return None
    pieces[0] = structs.replace(first, glue=first.glue[: was.start()] + now[0] + first.glue[was.end() :])
    at = 0
    for number, piece in enumerate(pieces):
        if not body.startswith(piece.glue, at):
            return None
        at += len(piece.glue)
        if not body.startswith(piece.body, at):
            end = body.find(_anchor(pieces[number + 1 : number + 2], earlier.tail), at) + 1
            if (edited := with_body(piece, body[at:end])) is None:
                return None
            pieces[number] = piece = edited
        at += len(piece.body)
    if len(body) - at != len(earlier.tail) or not body.endswith(earlier.tail):
        return None
    return replace(earlier, serial=int(now[1]), pieces=pieces)


def _anchor(following: list[Piece], tail: bytes) -> bytes:
    return b"}" + (following[0].glue + bytes(following[0].body)[:_ANCHOR_BYTES] if following else tail)
