"""The words that commands, alerts and pages share for a finding's certainty, its fixes, its returns and its end."""

from store.contract.findings import OverwritingApply
from store.contract.fixes import ProvedPatch, RefutedRemedy

_BASES = {
    "shown": "the history, the schema, the source or a proved fix shows it",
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


def proof_note(patch: ProvedPatch) -> str:
    commit = f" of commit {patch.commit[:8]}" if patch.commit else ""
    return f"A plan{commit} proved this patch. {patch.summary}".rstrip()


def command_note(patch: ProvedPatch) -> str:
    return f"To take it, run this in the stack's folder: {patch.command}"


def refutation_note(refuted: RefutedRemedy) -> str:
    return f"A plan refuted the remedy `{refuted.action}`. {refuted.reason}".rstrip()


def returns_note(returns: int) -> str:
    return f"It has returned {'once' if returns == 1 else f'{returns} times'}." if returns else ""


def overwritten_note(apply: OverwritingApply | None) -> str:
    if apply is None:
        return ""
    commit = f" of commit {commit[:8]}" if (commit := apply["commit"]) else ""
    link = f" See {apply['url']}" if apply["url"] else ""
    return f"The apply {apply['apply']}{commit} by {apply['actor']} overwrote it.{link}"
