"""Undoes jsonencode(), yamlencode() and base64encode(), to tell what their argument has to be."""

import binascii
from collections.abc import Callable

from store.drift.equivalence.documents import read_documents, read_json
from store.values.model import UNKNOWN, Value


def _from_yaml(text: str) -> Value:
    found = read_documents(text, text, ["yaml"])
    return found[1] if found else None


def _from_base64(text: str) -> Value:
    try:
        return binascii.a2b_base64(text, strict_mode=True).decode()
    except ValueError:
        return None


_DECODERS: dict[str, Callable[[str], Value]] = {
    "jsonencode": read_json,
    "yamlencode": _from_yaml,
    "base64encode": _from_base64,
}


def decoded(function: str, text: Value) -> Value:
    value = _DECODERS[function](text) if isinstance(text, str) else None
    return UNKNOWN if value is None else value
