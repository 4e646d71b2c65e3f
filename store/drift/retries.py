"""Advice follows the history: once applying has not helped, it is not advised again."""

from dataclasses import replace

from store.drift.context import PlanContext
from store.drift.findings import Diagnosis
from store.drift.remedies import say
from store.values.equality import same
from store.values.model import has_sensitive, mark
from store.values.text import Quote, Text

_KEEPS_RETURNING = "Find what sets it, in the service's audit log, or report it to the provider."
_FAILS = "Deal with that error first: as things stand, another apply will fail in the same way."


def after_applies(context: PlanContext, found: Diagnosis) -> Diagnosis:
    earlier, last = context.earlier.get(found.subject), context.last_apply
    advises_apply = found.apply_again_helps or any(it.action == "apply" for it in found.remedies)
    if not (earlier and earlier.open and last and advises_apply):
        return found
    if not (same(earlier.before, found.before) and same(earlier.after, found.after)):
        return found
    others = [it for it in found.remedies if it.action != "apply"]
    was_futile = earlier.apply_again_helps is False and earlier.planned and earlier.applies_survived > 0
    if not (earlier.applies_since or was_futile):
        return found
    failed_here = last.log is not None and found.address in last.log.errored
    if last.succeeded is False and not (failed_here or found.cause == "plan-mismatch"):
        # The apply may never have come to it, so it proves nothing either way.
        wait = say("apply", "The last apply failed before it settled this. Deal with its error, and then apply.")
        return replace(found, apply_again_helps=None, remedies=[wait, *others])
    if last.succeeded is not False and last.plan and context.entry_in(last.plan.changes, found.address) is None:
        return replace(found, apply_again_helps=None) if not found.address.startswith("output.") else found
    text: Text = (" An apply has tried to settle this, and it is as it was.",)
    if failed_here and found.cause != "plan-mismatch":
        text = (" The last apply failed on this resource", *_error(context, found), ".")
        others.insert(0, say("manual", _FAILS))
    elif not any(it.action == "report" for it in others):
        others.insert(0, say("manual", _KEEPS_RETURNING))
    return replace(found, apply_again_helps=False, explanation=(*found.explanation, *text), remedies=others)


def _error(context: PlanContext, found: Diagnosis) -> Text:
    log = context.last_apply.log if context.last_apply else None
    summary = next((it.summary for it in log.errors if it.address == found.address), None) if log else None
    if not summary:
        return ()
    return (", with ", Quote(mark(summary) if has_sensitive([found.before, found.after]) else summary))
