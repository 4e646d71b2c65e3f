"""Compares findings with what a recorded case's `case.json` expects."""

import re


def attribute(path):
    return re.split(r"[.\[]", path)[0]


def is_at(found, want):
    return found["address"] == want["address"] and attribute(want["path"]) in ("", attribute(found["path"]))


def fits(found, want):
    source = re.search(r"\w+_\w+\.\w+", want.get("source", ""))
    named = not source or found["cause"] == "knock-on" or source[0] in (found["source"] or "")
    return named and found["cause"] in want["cause"] and want.get("planned") in (None, found["planned"])


def check_causes(wanted, found):
    for want in wanted:
        here = [it for it in found if is_at(it, want)]
        assert any(fits(it, want) for it in here), (want, here)
        assert [
            it for it in here if it["path"] == want["path"] and it["certainty"] == "shown" and not fits(it, want)
        ] == []
    expected = {want["address"] for want in wanted}
    assert [it for it in found if it["address"] not in expected and it["root"] is None] == []
