"""Lists the causes that a finding can have, and how sure it can be of one."""

from dataclasses import dataclass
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
    "applied-elsewhere",
    "unexplained",
]
# `shown` rests on the history, the schema or the source, `known` on a provider file, and `likely` on a look.
Certainty = Literal["shown", "known", "likely"]


@dataclass(frozen=True)
class CauseRow:
    title: str
    # The diff comes back after every apply.
    perpetual: bool = False


CAUSES: dict[Cause, CauseRow] = {
    "late-computed": CauseRow("A value was computed after its users were planned"),
    "plan-mismatch": CauseRow("The provider contradicted its own plan"),
    "set-with-computed": CauseRow("A set holds computed members", perpetual=True),
    "phantom-change": CauseRow("The provider plans a change where there is none", perpetual=True),
    "normalization": CauseRow("The service spells the value another way", perpetual=True),
    "server-default": CauseRow("The service fills in a default", perpetual=True),
    "not-persisted": CauseRow("The write does not read back", perpetual=True),
    "value-overridden": CauseRow("The service changes the value", perpetual=True),
    "volatile-value": CauseRow("The value is new on every plan", perpetual=True),
    "knock-on": CauseRow("It follows from another change"),
    "ownership-conflict": CauseRow("Two resources undo each other", perpetual=True),
    "changed-outside": CauseRow("It was changed outside Terraform"),
    "deleted-outside": CauseRow("It was deleted outside Terraform"),
    "input-changed": CauseRow("An input moved"),
    "applied-elsewhere": CauseRow("An apply outside the pipeline changed it"),
    "unexplained": CauseRow("The cause cannot be told"),
}
# These tell of something that was done to the stack, which an apply undoes. The others tell of the stack itself.
FROM_OUTSIDE: tuple[Cause, ...] = ("changed-outside", "deleted-outside", "applied-elsewhere")
