"""The remote side kept something else than was sent: `server-default`, `not-persisted` and `value-overridden`.

These rules are for an attribute that has not read back as configured since an apply set it.
"""

import re

from store.drift.causes import CAUSES
from store.drift.changes.access import widening
from store.drift.changes.attribute_change import AttributeChange
from store.drift.changes.blanks import alike, is_blank, is_zero
from store.drift.changes.differences import MIRRORS
from store.drift.context import Write
from store.drift.ownership.index import terms
from store.drift.remedies import ProposedRemedy, say
from store.drift.rules.alterations import alteration, is_another_choice, is_masked
from store.drift.rules.conclusion import Conclusion
from store.drift.rules.edits import adopt, ignore, warn, write
from store.drift.rules.wording import applied_but_holds, filled_in_as, remainder
from store.values.diff import Difference
from store.values.model import UNKNOWN, has_unknown
from store.values.paths import Key, value_at
from store.values.text import Text

_SYSTEM_KEY = re.compile(r"[:/]|^(?:goog|hidden|aws|azure|ms|_)", re.IGNORECASE)
_MAYBE_OUTSIDE = "an edit made just after the apply would look the same. If it was one, the next apply settles it."
_MAYBE_RIVAL = "another resource or a controller that sets it after each apply would look the same."
_MAYBE_SAME = "the two may also be spellings of one thing. The provider's documentation would settle it."


def masked(change: AttributeChange) -> Conclusion | None:
    if change.settled or not is_masked(change.comparison.rest):
        return None
    text = (f"{change.name} reads back masked, so Terraform cannot verify that the write took effect.",)
    remedies = [
        say("manual", "Use the provider's write-only argument, if it has one."),
        ignore(change, "That also hides a later edit of it.", condition="If it has none"),
    ]
    doubt = "what came back looks like a mask. The service's console would settle it."
    return Conclusion("not-persisted", text, remedies, helps=False, doubt=doubt)


def did_not_stick(change: AttributeChange) -> Conclusion | None:
    if not _is_unsettled(change) or not _update_never_took(change) or _earlier_says_otherwise(change):
        return None
    if change.drifted and _adds_access(change):
        return None
    asked: Text = (f"The apply set {change.name} to ", change.brief(change.wanted))
    text: Text = (
        *((f"The apply took out {change.name}",) if is_blank(change.wanted) else asked),
        ", but it is still ",
        change.brief(change.before),
        ": the write did not stick.",
        *remainder(change),
    )
    check = (
        "Look at the service first: the change may be queued, as for a maintenance window. If it is not, the provider"
        " does not send it or the service ignores it: make it there, and report it. ignore_changes would only hide it."
    )
    doubt = _MAYBE_RIVAL if change.drifted else _MAYBE_SAME if change.comparison.answer != "different" else ""
    return Conclusion("not-persisted", text, [say("manual", check)], helps=False, doubt=doubt)


def added_access(change: AttributeChange) -> Conclusion | None:
    """Explain access that the apply returned and nobody configured. Such a grant is never taken for a default."""
    if not _is_unsettled(change) or change.drifted or not _only_gains(change) or not _adds_access(change):
        return None
    text = (
        f"The apply returned more in {change.name} than the configuration grants.",
        *remainder(change),
        " The service may add that itself, or another resource or a person may have granted it.",
    )
    remedies = [say("manual", "Find out who granted it before you apply, which would revoke it."), adopt(change, "")]
    return Conclusion("unexplained", text, remedies)


def filled_in(change: AttributeChange) -> Conclusion | None:
    if not _is_unsettled(change) or not _only_gains(change) or _adds_access(change):
        return None
    if _may_be_outside_edit(change) and _looks_handmade(change):
        return None
    remedy = (
        adopt(change, "") if widening(change) else write(change, change.before, condition="To spell out the default")
    )
    return Conclusion("server-default", filled_in_as(change), [remedy], helps=False, doubt=_doubt(change))


def read_back_empty(change: AttributeChange) -> Conclusion | None:
    rest = change.comparison.rest if _is_unsettled(change) else []
    lost = [it for it in rest if not is_blank(it.after)]
    if not lost or not all(is_zero(it.before) for it in lost) or _swapped(rest):
        return None
    if _may_be_outside_edit(change) and (any(not is_blank(it.before) for it in lost) or _adds_access(change)):
        return None
    text = applied_but_holds(change, "so the write cannot be verified")
    if mirror := _mirror_holding(change):
        text += (f" It is in {mirror} all the same, because the provider's defaults set it too.",)
        return Conclusion("not-persisted", text, [ProposedRemedy("unset", change.address, change.name)], helps=False)
    if sibling := _sibling(change):
        move = ProposedRemedy("move", change.address, change.name, target=sibling)
        return Conclusion("not-persisted", (*text, f" The value turns up in {sibling} instead."), [move], helps=False)
    remedies = [
        write(change, change.before, condition="If the service does not have it", adopts=True),
        say("report", "If it does have it, report the missing read to the provider."),
    ]
    if wider := widening(change):
        remedies[0] = warn(change, f"Check whether the service has it: without it the resource {wider.words}.")
    return Conclusion("not-persisted", text, remedies, helps=False, doubt=_doubt(change))


def altered(change: AttributeChange) -> Conclusion | None:
    """Conclude that the service altered the value, if the difference is proved or looks like a service's work."""
    if not _is_unsettled(change):
        return None
    how = alteration(change)
    if how is None and (_may_be_outside_edit(change) or _may_have_been_sent(change) or _adds_access(change)):
        return None
    proved = change.comparison.answer == "different"
    if how is None and not (proved or is_another_choice(change)):
        return None
    text = applied_but_holds(change, f"which looks {how}" if how else "which is another value" * proved)
    scalar = not any(isinstance(side, list) for it in change.comparison.rest for side in (it.before, it.after))
    is_sure = change.comparison.entry is not None or (scalar and change.comparison.certainty != "likely")
    doubt = _doubt(change) or ("" if proved and is_sure else _MAYBE_SAME)
    entry = None if doubt else change.comparison.entry
    return Conclusion("value-overridden", text, [adopt(change, "If the service's value will do")], False, doubt, entry)


def undecided(change: AttributeChange) -> Conclusion | None:
    if not _is_unsettled(change) or _may_be_outside_edit(change) or (change.drifted and _adds_access(change)):
        return None
    if _may_have_been_sent(change):
        why = " Without the applied plan, a value that the service changed looks like one that is new on every plan."
        record = say("manual", "Run `driftlog apply`, which records the plan that tells them apart.")
        return Conclusion("unexplained", (*applied_but_holds(change), why), [record])
    why = " driftlog cannot tell whether that is the service's name for the same thing, or something else."
    remedy = adopt(change, "If it is the same thing")
    return Conclusion("unexplained", (*applied_but_holds(change), why), [remedy], helps=False)


def _is_unsettled(change: AttributeChange) -> bool:
    return not change.settled and bool(change.comparison.rest) and change.context.last_apply is not None


def _only_gains(change: AttributeChange) -> bool:
    return all(is_blank(it.after) for it in change.comparison.rest)


def _adds_access(change: AttributeChange) -> bool:
    wider = widening(change)
    return wider is not None and (wider.added or (change.drifted and wider.entry is not None))


def _may_be_outside_edit(change: AttributeChange) -> bool:
    """Tell whether a refresh has just seen this change for the first time, when it may as well be someone's edit."""
    return change.drifted and not came_back(change)


def _doubt(change: AttributeChange) -> str:
    """Say why the service may not be the cause.

    What the apply itself returned is the service's doing. What a later refresh found may be anyone's.
    """
    return _MAYBE_OUTSIDE if _may_be_outside_edit(change) else _MAYBE_RIVAL if change.drifted else ""


def _may_have_been_sent(change: AttributeChange) -> bool:
    """Tell whether the configuration may have sent the stored value.

    Without the applied plan, an expression's result is not known.
    """
    origin, written = change.origin, change.write
    if written is None or written.planned is not UNKNOWN or change.drifted or came_back(change):
        return False
    computed = change.shape is not None and change.shape.computed
    return not (origin.constant or origin.references or origin.variables or computed)


def _attempts(change: AttributeChange) -> list[Write]:
    """List the applies that tried to set this very value, newest first, back to the first of them."""
    attempts = []
    for attempt in change.context.writes(change.address):
        planned = change.at(attempt.planned)
        if not (has_unknown(planned) or alike(planned, change.after)):
            break
        attempts.append(attempt)
        if attempt.fresh or not alike(change.at(attempt.before), change.before):
            break
    return attempts


def _update_never_took(change: AttributeChange) -> bool:
    """Tell whether the remote value is still the one from before the first update that tried to change it."""
    attempts = _attempts(change)
    if not attempts:
        return change.write is None and not change.drifted
    return not attempts[-1].fresh and alike(change.at(attempts[-1].before), change.before)


def _earlier_says_otherwise(change: AttributeChange) -> bool:
    """Tell whether an earlier finding gave these values another cause.

    It may have seen applies that are no longer at hand.
    """
    earlier = change.earlier
    if earlier is None or earlier.cause not in ("server-default", "value-overridden"):
        return False
    return alike(earlier.before, change.before) and alike(earlier.after, change.after)


def came_back(change: AttributeChange) -> bool:
    """Tell whether the last apply found this very value and set out to change it."""
    written = change.write
    if written is None or written.before is None:
        return False
    if written.planned is UNKNOWN and change.earlier:
        # An observed apply does not show what it found, but a finding from before it does.
        tried = bool(change.earlier.applies_since) and written.apply is change.context.last_apply
        return alike(change.earlier.before, change.before) and (tried or CAUSES[change.earlier.cause].perpetual)
    return alike(change.at(written.before), change.before)


def _looks_handmade(change: AttributeChange) -> bool:
    """Tell whether an addition looks like a person's.

    Services add reserved tags and fill in members. People add plain tags, and rules beside the configured ones.
    """
    if isinstance(key := change.path[-1], Key) and change.traits().label:
        return not _SYSTEM_KEY.search(key.name)
    added = [it.before for it in change.comparison.rest if not it.path and isinstance(it.before, list)]
    blocks = not is_blank(change.after) and any(isinstance(element, dict) for part in added for element in part)
    return blocks or widening(change) is not None


def _swapped(rest: list[Difference]) -> bool:
    """Tell whether an element was exchanged for another, and not only dropped."""
    gained = {it.path for it in rest if isinstance(it.before, list) and is_blank(it.after)}
    return any(it.path in gained for it in rest if isinstance(it.after, list))


def _mirror_holding(change: AttributeChange) -> str | None:
    resource, inside = change.context.before(change.entry), change.path[1:]
    if not inside or not change.traits().label:
        return None
    return next((it for it in MIRRORS if alike(value_at(resource, (it, *inside)), change.wanted)), None)


def _sibling(change: AttributeChange) -> str | None:
    """Name another attribute, settable but not set, that holds everything that this one lost."""
    context, root = change.context, change.entry.shape(change.context.schemas)
    resource = context.before(change.entry)
    lost = {term for it in change.comparison.rest for term in terms(it.after) if len(term) > 3}
    if not lost or not isinstance(resource, dict) or isinstance(change.path[-1], Key):
        return None
    settable = (
        it for it in resource if it != "id" and not (root and (shape := root.child(it)) and shape.computed_only)
    )
    unset = (it for it in settable if not context.configuration.origin(change.address, (it,)).written)
    return next((it for it in unset if it != change.path[0] and lost <= set(terms(resource[it]))), None)
