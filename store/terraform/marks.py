"""Putting unknowns and sensitivity marks, which the files keep beside a value, onto the value."""

from collections.abc import Sequence

import msgspec

from store.terraform.schema import Schemas, conform
from store.values.codec import parse_value
from store.values.model import UNKNOWN, Sensitive, Value, mark
from store.values.secrets import with_short_copies_marked

REMOTE_STATE = "terraform_remote_state"
_CREDENTIAL_WORDS = ("password", "secret", "token", "credential", "access_key", "private_key", "encryption_key", "conn")


def marks_anything(mask: msgspec.Raw) -> bool:
    """A quick look that spares parsing the masks, most of which are empty."""
    return len(mask) > 3 and b"true" in bytes(mask)


def masked_value(raw: msgspec.Raw, sensitive: msgspec.Raw, unknown: msgspec.Raw | None = None) -> Value:
    value = parse_value(raw)
    if unknown is not None and marks_anything(unknown):
        value = _with_unknowns(value, parse_value(unknown))
    return _with_marks(value, parse_value(sensitive)) if marks_anything(sensitive) else value


def typed_resource(value: Value, schemas: Schemas, kind: tuple[str, str, str], *, has_marks: bool = True) -> Value:
    """Add what the schema knows, and mark the backend credentials that a remote state keeps in clear.

    `kind` is the provider, mode and type.
    """
    value, is_remote_state = schemas.with_unmarked_secrets(value, *kind), kind[2] == REMOTE_STATE
    if is_remote_state and isinstance(value, dict) and "config" in value:
        value = {**value, "config": _with_credentials_marked(value["config"])}
    value = conform(value, schemas.shape(*kind))
    return with_short_copies_marked(value) if has_marks or is_remote_state or schemas.holds_sensitive(*kind) else value


def _with_credentials_marked(config: Value) -> Value:
    if not isinstance(config, dict):
        return config
    return {
        key: mark(member) if _is_credential(key, member) else _with_credentials_marked(member)
        for key, member in config.items()
    }


def _is_credential(key: str, value: Value) -> bool:
    named = key == "headers" or any(word in key.lower() for word in _CREDENTIAL_WORDS)
    return named or (isinstance(value, str) and "://" in value and "@" in value)


def _with_unknowns(value: Value, mask: Value) -> Value:
    if mask is True:
        return UNKNOWN
    if isinstance(mask, dict) and isinstance(value, dict):
        # An unknown member is missing from the value.
        named = {key: inner for key, inner in mask.items() if inner is True or key in value}
        return value | {key: _with_unknowns(value.get(key), inner) for key, inner in named.items()}
    if isinstance(mask, list) and isinstance(value, list):
        return [_with_unknowns(member, mask[at]) if at < len(mask) else member for at, member in enumerate(value)]
    return value


def _with_marks(value: Value, mask: Value) -> Value:
    if mask is True:
        return mark(value)
    if isinstance(mask, dict) and isinstance(value, dict):
        return {key: _with_marks(member, mask.get(key)) for key, member in value.items()}
    if isinstance(mask, list) and isinstance(value, list):
        return [_with_marks(member, mask[at]) if at < len(mask) else member for at, member in enumerate(value)]
    return value


def marked_at(value: Value, steps: Sequence[Value]) -> Value:
    """Mark one of a state's sensitive paths. Where it cannot be followed, all that it reached is marked."""
    if not steps or isinstance(value, Sensitive):
        return mark(value)
    step = steps[0]
    if isinstance(value, dict) and isinstance(step, str):
        return {**value, step: marked_at(value[step], steps[1:])} if step in value else value
    if isinstance(value, list) and isinstance(step, int) and 0 <= step < len(value):
        return [*value[:step], marked_at(value[step], steps[1:]), *value[step + 1 :]]
    return mark(value)
