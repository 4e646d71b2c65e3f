"""Every flag of `plan`, `apply` and `refresh`, and which steps of a run get it.

One `driftlog apply` is three commands: a plan, the apply of its file, and a replan. The replan gets no target and no
`-refresh=false`, which would hide work, and no `-replace`, which would invent it.
"""

from typing import Literal, NamedTuple

Step = Literal["plan", "apply", "replan"]


class Use(NamedTuple):
    steps: tuple[Step, ...]
    takes_value: bool = False
    # It chooses what is planned, so it means nothing beside a saved plan.
    shapes_plan: bool = False


_EVERY_STEP: tuple[Step, ...] = ("plan", "apply", "replan")
VARIABLES = ("var", "var-file")
TARGETS = ("target", "target-file", "exclude", "exclude-file", "invoke")

FLAGS: dict[str, Use] = {
    # The apply gets these only where the tool needs them again.
    **dict.fromkeys(VARIABLES, Use(("plan", "replan"), takes_value=True)),
    **dict.fromkeys((*TARGETS, "replace", "generate-config-out"), Use(("plan",), takes_value=True, shapes_plan=True)),
    **dict.fromkeys(
        ("destroy", "refresh-only", "refresh", "minimal-refresh", "detailed-exitcode"), Use(("plan",), shapes_plan=True)
    ),
    **dict.fromkeys(("lock-timeout", "parallelism", "state", "deprecation"), Use(_EVERY_STEP, takes_value=True)),
    **dict.fromkeys(("lock", "allow-deferral"), Use(_EVERY_STEP)),
    "policies": Use(("plan", "apply"), takes_value=True),
    **dict.fromkeys(("backup", "state-out"), Use(("apply",), takes_value=True)),
    "suppress-forget-errors": Use(("apply",)),
    # The later steps are read as JSON, so these shape only the plan's output.
    **dict.fromkeys(("input", "json", "no-color", "concise", "show-sensitive"), Use(("plan",))),
    **dict.fromkeys(("compact-warnings", "consolidate-warnings", "consolidate-errors"), Use(("plan",))),
    # The tool refuses it beside `-json`, so driftlog adds the apply's stream to the file itself.
    "json-into": Use(("plan",), takes_value=True),
    # driftlog acts on these itself.
    "chdir": Use((), takes_value=True),
    "out": Use((), takes_value=True, shapes_plan=True),
    "auto-approve": Use(()),
}
