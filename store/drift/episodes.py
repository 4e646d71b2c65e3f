"""A finding's returns and its end, in the words that the commands, alerts and pages share."""

from collections.abc import Mapping


def returns_note(returns: int) -> str:
    return f"It has returned {'once' if returns == 1 else f'{returns} times'}." if returns else ""


def overwritten_note(apply: Mapping[str, str | None] | None) -> str:
    if apply is None:
        return ""
    commit = f" of commit {commit[:8]}" if (commit := apply["commit"]) else ""
    link = f" See {apply['url']}" if apply["url"] else ""
    return f"The apply {apply['apply']}{commit} by {apply['actor']} overwrote it.{link}"
