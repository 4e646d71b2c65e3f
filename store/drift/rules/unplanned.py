"""The findings for drift that only the refresh shows."""

import dataclasses

from msgspec.structs import replace

from store.drift.changes.attribute_change import AttributeChange
from store.drift.findings import Diagnosis
from store.drift.ownership.strays import strays_in
from store.drift.remedies import ProposedRemedy, say
from store.drift.rules import table
from store.drift.rules.conclusion import Conclusion, diagnosis
from store.drift.rules.outside import CUT_LOOKUP, FIND_OWNER, nobody, outsider_doubt, returning
from store.drift.rules.wording import listing, remainder
from store.drift.upstream.source_facts import is_ignored
from store.values.model import has_sensitive, mark
from store.values.text import Text

_ACCEPT = say("manual", "If the change is wanted, accept the finding.")
_IGNORED = "It is under ignore_changes. Undo it at the service, accept it, or mute the attribute if it moves often."


def changed_silently(change: AttributeChange) -> Diagnosis:
    """Report drift that no plan undoes.

    The change runs from the value found to the one expected, as a plan that reverted it would.
    """
    found, expected = change.before, change.after
    if has_sensitive([found, expected]):
        found, expected = mark(found), mark(expected)
    refresh_only, doubt = change.context.plan.mode == "refresh-only", outsider_doubt(change)
    if refresh_only:
        outlook = "A refresh does not show whether a plan would undo it."
    else:
        outlook = "The plan will not undo it: the configuration leaves it unset or ignores it."
    detail = _unowned(change) or remainder(change)
    values: Text = () if detail else (" from ", change.brief(expected), " to ", change.brief(found))
    text: Text = (f"{change.name} changed", *values, f". {nobody(doubt, 'changed')}", *detail, f" {outlook}")
    text += returning(change)
    remedies: list[ProposedRemedy] = (
        [FIND_OWNER] if doubt == CUT_LOOKUP else [say("undo", "Undo it at the service."), _ACCEPT]
    )
    entry = change.stated("shows_outside_change")
    conclusion = Conclusion("changed-outside", text, remedies, None if refresh_only else False, doubt, entry)
    result = diagnosis(change, replace(conclusion, rule="changed-silently"), planned=False)
    result = replace(result, before=expected, after=found)
    # `ignore_changes` stops Terraform from reverting a change, not the change from mattering.
    ignored = doubt != CUT_LOOKUP and is_ignored(result, change.context.evidence.source)
    return replace(result, remedies=[say("undo", _IGNORED)]) if ignored else result


def overwritten(change: AttributeChange) -> Diagnosis:
    """Report drift that the plan overwrites with a third value, because the source has changed too."""
    context, doubt = change.context, outsider_doubt(change)
    entry = context.changes[change.address]
    detail = _unowned(change) or remainder(change)
    values: Text = () if detail else (" from ", change.brief(change.after), " to ", change.brief(change.before))
    fate = "writes over it" if entry.change.action == "update" else f"{entry.change.action}s the resource, and it too"
    text = (f"{change.name} changed", *values, f". {nobody(doubt, 'changed')}", *detail, f" This plan {fate}.")
    remedies = [say("manual", "If the change is wanted, put it into the source first."), say("apply", "If not, apply.")]
    conclusion = Conclusion("changed-outside", (*text, *returning(change)), remedies, True, doubt, rule="overwritten")
    planned = AttributeChange(context, entry, change.path, change.before, change.at(context.after(entry)))
    if has_sensitive([change.before, change.after, planned.after]):
        planned = dataclasses.replace(planned, before=mark(planned.before), after=mark(planned.after))
    return diagnosis(planned, replace(conclusion, secret=planned.secret))


def _unowned(change: AttributeChange) -> Text:
    """Describe the parts that no other resource owns, because only those are to be undone."""
    strays = strays_in(change)
    if not strays.owned or not (strays.gained or strays.lost) or change.secret:
        return ()
    gained: Text = (" It has gained ", *listing(change, strays.gained), ".") if strays.gained else ()
    lost: Text = (" It has lost ", *listing(change, strays.lost), ".") if strays.lost else ()
    return (*gained, *lost, " The rest of the difference belongs to other resources: leave that alone.")


def deleted_silently(change: AttributeChange) -> Diagnosis:
    return diagnosis(change, table.conclude(table.MISSING, change), planned=False)
