"""The `[[webhooks]]` of the TOML file. An ID comes from the name, so every start and replica finds the same row."""

import base64
import logging
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec
from msgspec.structs import replace

from store.alerts import destinations
from store.alerts.model import NewDestination, Target
from store.errors import BadRequestError, NotFoundError, SetupError
from store.service.access import DAEMON
from store.service.store import Append, Store
from store.settings import Webhook
from store.text import decode_text

log = logging.getLogger(__name__)

MAX_SECRET_FILE_BYTES = 2**16
_LEFT_THE_FILE = "it is no longer in the TOML file"


def adopt_webhooks(
    store: Store, webhooks: Sequence[Webhook], env: Mapping[str, str] = os.environ, folder: Path = Path()
) -> None:
    if len(webhooks) > destinations.MAX_DESTINATIONS:
        raise SetupError(f"there are more than {destinations.MAX_DESTINATIONS} [[webhooks]], which is the limit")
    targets: dict[str, Target] = {}
    for webhook in webhooks:
        destination_id = "wh_" + store.keys.hash("webhook", webhook.name.encode()).hex()[:16]
        if destination_id in targets:
            raise SetupError(f"two [[webhooks]] have the name {webhook.name!r}")
        try:
            targets[destination_id] = _target(webhook, env, folder)
        except (BadRequestError, msgspec.ValidationError) as error:
            raise SetupError(f"the webhook {webhook.name!r}: {str(error).replace('`$.', '`')}") from None
    for destination_id, target in targets.items():
        store.writer.run(partial(_adopt, store, destination_id, target))
    for known in destinations.read_destinations(store):
        # Not deleted: a start with the wrong file must lose nothing.
        if known.target.in_file and known.id not in targets and not known.disabled:
            log.warning("webhook %s is disabled: %s", known.id, _LEFT_THE_FILE)
            destinations.disable(store, known.id, _LEFT_THE_FILE)


def _adopt(store: Store, destination_id: str, target: Target, append: Append) -> None:
    try:
        known = destinations.locked(store, append.connection, destination_id)
    except NotFoundError:
        destinations.add(store, append, DAEMON, destination_id, target)
        return
    kept = replace(known.target, wanted=target.wanted, secret_in_file=target.secret_in_file)
    if target.secret_in_file and target.secret != kept.secret:
        kept = kept.rotated(target.secret, destinations.OVERLAP_SECONDS)
        destinations.record_change(append, DAEMON, destination_id, "secret")
    if known.wanted != target.wanted:
        destinations.record_change(append, DAEMON, destination_id, "settings")
    if known.disabled and (known.disabled == _LEFT_THE_FILE or known.wanted.url != target.wanted.url):
        destinations.change(append.connection, destination_id, disabled=None)
        destinations.record_change(append, DAEMON, destination_id, "enabled")
    destinations.change(append.connection, destination_id, sealed=destinations.sealed(store, destination_id, kept))


def _target(webhook: Webhook, env: Mapping[str, str], folder: Path) -> Target:
    plain = ("name", "format", "types", "stacks", "causes", "min_severity", "remind_seconds", "digest", "timezone")
    given = {name: getattr(webhook, name) for name in plain}
    given |= {name: _value(webhook, name, env, folder) for name in ("url", "routing_key")}
    wanted = msgspec.convert({name: value for name, value in given.items() if value is not None}, NewDestination)
    secret = _value(webhook, "secret", env, folder)
    if secret and not _is_secret(secret):
        raise BadRequestError("the secret must be whsec_ and then 24 to 64 bytes in base64")
    signing = secret or destinations.new_secret()
    return Target(destinations.checked(wanted), signing, in_file=True, secret_in_file=bool(secret))


def _value(webhook: Webhook, name: str, env: Mapping[str, str], folder: Path) -> str | None:
    plain, variable, file = (getattr(webhook, name + end, None) for end in ("", "_env", "_file"))
    if sum(it is not None for it in (plain, variable, file)) > 1:
        raise BadRequestError(f"`{name}` is given in more than one way")
    if variable is None and file is None:
        return plain
    # The setting's own value is not quoted: it may be the secret, put in the wrong place.
    if value := (env.get(variable, "") if variable is not None else _read(folder, str(file), name)).strip():
        return value
    what = f"variable that `{name}_env` names is not set" if file is None else f"file that `{name}_file` names is empty"
    raise BadRequestError(f"the {what}")


def _read(folder: Path, path: str, name: str) -> str:
    try:
        with (folder / Path(path).expanduser()).open("rb") as file:
            return decode_text(file.read(MAX_SECRET_FILE_BYTES))
    except (OSError, ValueError, RuntimeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not a text file"
        raise BadRequestError(f"cannot read the file that `{name}_file` names: {cause}") from None


def _is_secret(secret: str) -> bool:
    with suppress(ValueError):
        return 24 <= len(base64.b64decode(secret.removeprefix("whsec_"), validate=True)) <= 64
    return False
