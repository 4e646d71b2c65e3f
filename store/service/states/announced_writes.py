"""A write of the `cloud` backend comes in two requests: one announces the state, and one uploads it with no token.

The permit that joins them is sealed with the daemon's key, so any replica can take the upload and nothing is stored
until it arrives.
"""

import base64
import hashlib
from functools import partial

import msgspec

from store.errors import BadRequestError, ConflictError, DamagedError, ForbiddenError
from store.events import locking
from store.events.stack import StackSummary
from store.service.access import Principal
from store.service.clock import now_micros
from store.service.states import backend, workspaces
from store.service.store import Store
from store.terraform.state import StateFile

# The tool retries an upload for about six minutes.
PERMIT_SECONDS = 600
_PURPOSE = b"state upload"


class Permit(msgspec.Struct, frozen=True, array_like=True):
    stack: str
    actor: str
    lock: str | None
    # The position of the version that it follows. Once another is stored, the permit is spent.
    follows: int
    md5: str
    serial: int
    lineage: str | None
    forced: bool
    expires: int


def announce(
    store: Store, by: Principal, name: str, md5: str, serial: int, lineage: str | None, *, forced: bool
) -> Permit:
    stack = workspaces.existing(store.stack(name))
    lock = workspaces.own_lock(stack, by, "a write")
    # A repeat of the last write is known only by its content.
    is_repeat = stack.state is not None and (stack.state.serial, stack.state.lineage) == (serial, lineage)
    if not (forced or (is_repeat and _md5(backend.read_state(store, name) or b"") == md5.lower())):
        locking.check_succession(stack, serial, lineage)
    return Permit(
        name, by.name, lock, stack.state_position, md5.lower(), serial, lineage, forced, now_micros(PERMIT_SECONDS)
    )


def sealed(store: Store, permit: Permit) -> str:
    return base64.urlsafe_b64encode(store.keys.seal(msgspec.msgpack.encode(permit), _PURPOSE)).decode().rstrip("=")


def opened(store: Store, text: str) -> Permit:
    try:
        permit = msgspec.msgpack.decode(store.keys.open(base64.urlsafe_b64decode(text + "=="), _PURPOSE), type=Permit)
    except (DamagedError, ValueError):
        raise ForbiddenError("this upload URL is not one that the daemon gave out") from None
    if permit.expires < now_micros():
        raise ForbiddenError(f"this upload URL has expired: it is good for {PERMIT_SECONDS // 60} minutes")
    return permit


def write(store: Store, permit: Permit, body: bytes) -> None:
    if _md5(body) != permit.md5:
        raise BadRequestError("a write was refused: the state does not match the MD5 that was announced for it")
    backend.write_state(store, Principal(permit.actor), permit.stack, body, permit.lock, partial(_admit, permit))


def _admit(permit: Permit, stack: StackSummary, state: StateFile) -> None:
    if stack.state_position != permit.follows:
        raise ConflictError("a write was refused: another version has been stored since this one was announced")
    if state.serial not in (None, permit.serial) or (permit.lineage and state.lineage not in (None, permit.lineage)):
        raise BadRequestError("a write was refused: the state's serial or lineage is not the one that was announced")
    if not permit.forced:
        locking.check_succession(stack, permit.serial, state.lineage)


def _md5(body: bytes) -> str:
    return hashlib.md5(body, usedforsecurity=False).hexdigest()
