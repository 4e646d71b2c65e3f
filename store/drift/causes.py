"""The causes."""

from typing import Literal

Cause = Literal[
    "late-computed",
    "plan-mismatch",
    "set-with-computed",
    "phantom-change",
    "normalization",
    "server-default",
    "not-persisted",
    "value-overridden",
    "volatile-value",
    "knock-on",
    "ownership-conflict",
    "changed-outside",
    "deleted-outside",
    "input-changed",
    "unexplained",
]
Certainty = Literal["shown", "known", "likely"]
