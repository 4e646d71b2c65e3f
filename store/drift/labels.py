"""The words that commands, alerts and pages share for a finding's certainty, its returns and its end."""

from store.contract.findings import OverwritingApply

_BASES = {
    "shown": "the history, the schema or the source shows it",
    "known": "a provider file says so",
    "likely": "it is a guess",
}


def is_guess(cause: str, certainty: str | None) -> bool:
    """To say that the cause cannot be told is no guess."""
    return certainty == "likely" and cause != "unexplained"


def cause_label(cause: str, certainty: str | None) -> str:
    return f"probably {cause}" if is_guess(cause, certainty) else cause


def certainty_note(cause: str, certainty: str | None, rule: str | None) -> str:
    if certainty is None:
        return ""
    basis = "" if cause == "unexplained" else _BASES.get(certainty, "")
    return f"Certainty: {certainty}{basis and f' ({basis})'}.{f' Rule: {rule}.' if rule else ''}"


def returns_note(returns: int) -> str:
    return f"It has returned {'once' if returns == 1 else f'{returns} times'}." if returns else ""


def overwritten_note(apply: OverwritingApply | None) -> str:
    if apply is None:
        return ""
    commit = f" of commit {commit[:8]}" if (commit := apply["commit"]) else ""
    link = f" See {apply['url']}" if apply["url"] else ""
    return f"The apply {apply['apply']}{commit} by {apply['actor']} overwrote it.{link}"
