"""How sure a finding is, in the words that every surface uses. Release 0.1 stored no certainty and no rule."""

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
