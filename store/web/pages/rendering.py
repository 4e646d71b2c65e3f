"""Templates, in which everything is escaped, and the filters that they use."""

import secrets
from datetime import datetime
from functools import cache, partial
from typing import Any

import jinja2

from store.drift.causes import CAUSES
from store.drift.labels import cause_label, certainty_note, is_guess, proof_note, refutation_note
from store.drift.severity_levels import headline, severity_note
from store.log.columns import is_glob
from store.service.clock import now
from store.service.overview.fleet import apply_has_failed
from store.values.paths import place_of
from store.values.redaction import display
from store.web.pages.layout import is_blank, laid_out
from store.web.pages.line_diff import compare

# A sign beside each colour, so that nothing rests on colour alone.
TONES = {
    **dict.fromkeys(("converged", "succeeded", "delivered", "resolved", "done"), ("good", "✓")),
    **dict.fromkeys(("created", "create"), ("good", "+")),
    **dict.fromkeys(("not-converged", "external-drift", "silent-drift", "open"), ("bad", "≠")),
    **dict.fromkeys(("apply-failed", "failed", "interrupted", "removed", "delete", "half done"), ("bad", "✕")),
    **dict.fromkeys(("replaced", "replace"), ("bad", "±")),
    **dict.fromkeys(("updated", "update"), ("warn", "~")),
    **dict.fromkeys(("moved", "move"), ("plain", "→")),
    "tainted": ("bad", "!"),
    **dict.fromkeys(("pending", "partial"), ("warn", "◐")),
    "high": ("bad", "▲"),
    "medium": ("warn", "■"),
    "low": ("plain", "▽"),
    **dict.fromkeys(("inconclusive", "stale"), ("plain", "?")),
}
_UNITS = ((86400, "d"), (3600, "h"), (60, "min"))


def _ago(time: str) -> str:
    seconds = (now() - datetime.fromisoformat(time)).total_seconds()
    span = next((f"{int(abs(seconds) // size)} {unit}" for size, unit in _UNITS if abs(seconds) >= size), None)
    if seconds < 0:
        return f"in {span or 'a moment'}"
    return f"{span} ago" if span else "just now"


def _counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def sentence(text: str) -> str:
    """A refusal may begin with a stack's name, whose case must stay."""
    first = text.partition(" ")[0]
    is_word = first in ("the", "this", "that", "there", "a", "an", "no", "give", "say", "version")
    return (text[0].upper() + text[1:] if is_word else text).rstrip(".") + "."


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {
        "ago": _ago,
        "counted": _counted,
        "place": lambda it: place_of(environment.getattr(it, "address"), environment.getattr(it, "path")),
        "laid_out": laid_out,
        "sentence": sentence,
        "clock": lambda time: f"{time[:19].replace('T', ' ')} UTC",
        "one_line": partial(display, fingerprints=True),
    }
    environment.tests["web_link"] = lambda url: isinstance(url, str) and url.startswith(("https://", "http://"))
    environment.tests |= {"blank": is_blank, "glob": is_glob}
    environment.globals |= {"TONES": TONES, "CAUSES": CAUSES, "compare": compare, "nonce": secrets.token_urlsafe}
    environment.globals |= {"apply_has_failed": apply_has_failed}
    environment.globals |= {"cause_label": cause_label, "certainty_note": certainty_note, "is_guess": is_guess}
    environment.globals |= {"headline": headline, "severity_note": severity_note}
    environment.globals |= {"proof_note": proof_note, "refutation_note": refutation_note}
    return environment


def render(template: str, **values: Any) -> bytes:
    return _environment().get_template(f"{template}.html").render(values).encode(errors="replace")
