"""The forms in which a secret is copied, made without the product's code."""

import base64
import gzip
import html
import json
import re
import string
import textwrap
from dataclasses import dataclass
from urllib.parse import quote, quote_plus


def b64(data, encode=base64.b64encode):
    return encode(data.encode() if isinstance(data, str) else data).decode()


def zipped(text):
    return b64(gzip.compress(text.encode(), mtime=0))


def wrapped(text, width=20, end="\n"):
    return end.join(textwrap.wrap(text, width))


ENCODED = {
    "base64": b64,
    "base64+1": lambda it: b64(f"x{it}!"),
    "base64+2": lambda it: b64(f"x={it}!!"),
    "base64 after a word": lambda it: "Basic" + b64(f"app:{it}"),
    "url-safe base64": lambda it: b64(f"???>>>{it}???", base64.urlsafe_b64encode).rstrip("="),
    "wrapped base64": lambda it: wrapped(b64(f"key={it}"), end="\r\n    "),
    "wrapped base64 in json": lambda it: json.dumps({"data": wrapped(b64(f"k={it}"))}),
    "base64 in a url": lambda it: "https://h/?s=" + quote(b64(f"???{it}"), safe=""),
    "json in base64": lambda it: b64(json.dumps({"p": it})),
    "utf-16 in base64": lambda it: b64(it.encode("utf-16-le")),
    "gzip": lambda it: zipped(f"#!/bin/sh\nexport P={it}\n"),
    "gzip in gzip": lambda it: zipped(f"write_files:\n- content: {zipped(it)}\n"),
    "gzip in base64 twice": lambda it: b64(zipped(it)),
}
PLAIN = {
    "whole": lambda it: it,
    "inside": lambda it: f"db://app:{it}@host",
    "lower case": str.lower,
    "upper case": str.upper,
    "without separators": lambda it: re.sub("[ _-]", "", it).lower(),
    "json": lambda it: json.dumps({"p": it}).replace("<", "\\u003c"),
    "json in json": lambda it: json.dumps([json.dumps({"p": it})]),
    "url": lambda it: f"https://h/?p={quote_plus(it)}",
    "xml": lambda it: f"<p>{html.escape(it)}</p>",
}
FORMS = PLAIN | ENCODED


@dataclass(frozen=True)
class Planted:
    form: str
    secret: str
    copy: str
    # Lower-case pieces that no escaping changes, any of which gives the secret away.
    traces: frozenset


def planted(random, form):
    first, last = ("".join(random.choices(string.ascii_letters, k=10)) for _ in range(2))
    secret = f"{first}{''.join(random.sample(' -_<&/%+' + chr(34) + chr(92), 4))}{last}"
    copy = FORMS[form](secret)
    traces = {first, last, first.encode().hex(), *(b64("x" * shift + first)[4:12] for shift in range(3))}
    if form in ENCODED:
        # What another secret's copy has too is the form's own.
        other = FORMS[form](secret.swapcase()[::-1]) + FORMS[form](secret.swapcase())
        traces |= {it for it in re.findall("[A-Za-z0-9]{10}", copy)[1:] if it[:4] not in other and it[-4:] not in other}
    return Planted(form, secret, copy, frozenset(it.lower() for it in traces))
