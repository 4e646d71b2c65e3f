"""`applied-elsewhere`: an apply that no pipeline recorded made the change that the plan would take back."""

from store.drift.changes.attribute_change import AttributeChange
from store.drift.changes.blanks import alike
from store.drift.evidence import UnrecordedApply
from store.drift.remedies import say
from store.drift.rules.conclusion import Conclusion
from store.values.model import Value
from store.values.text import Text

_BY_HAND = "on another backend, `terraform import` would look the same. Its own history would settle it."
_UNNAMED = "its lock named no operation, so `terraform import` would look the same."


def changed_elsewhere(change: AttributeChange) -> Conclusion | None:
    address = change.address
    moves = [
        (it, change.at(before), change.at(after))
        for it in change.context.evidence.unrecorded
        if (before := _held(it, address, after=False)) and (after := _held(it, address, after=True))
        if not alike(change.at(before), change.at(after))
    ]
    if not moves or change.was_saved or not alike(moves[0][2], change.before):
        return None
    if not any(change.asks_for(before) for _, before, _ in moves):
        return None
    what: Text = (f"changed {change.name} from ", change.brief(moves[0][1]), " to ", change.brief(change.before))
    return _concluded(moves[0][0], (*what, ", and the plan would take that back."))


def made_or_removed_elsewhere(change: AttributeChange) -> Conclusion | None:
    action, address = change.entry.change.action, change.address
    for move in change.context.evidence.unrecorded if action in ("create", "delete") else ():
        was, now = (_held(move, address, after=after) is not None for after in (False, True))
        if was == now:
            continue
        # In a copy of the state, what is gone may as well have been taken out by `state rm` or `state mv`.
        if now != (action == "delete") or (not move.is_known_apply and move.removed_any):
            return None
        what = f"{'created' if now else 'destroyed'} {address}, and the plan would {action} it again."
        return _concluded(move, (what,), "" if move.is_known_apply else _UNNAMED if move.who else _BY_HAND)
    return None


def _held(move: UnrecordedApply, address: str, *, after: bool) -> Value:
    instance = (move.state_after if after else move.state_before).get(address)
    return instance.value if instance else None


def _concluded(move: UnrecordedApply, what: Text, doubt: str = "") -> Conclusion:
    if move.who:
        kind = "A write" if move.inferred else "An apply"
        which = f"{kind} by {move.who} at {move.time:%Y-%m-%d %H:%M} UTC, which no pipeline recorded, "
    else:
        which = f"Between serials {move.serial_before} and {move.serial_after}, an apply that no pipeline recorded "
    remedies = [
        say("manual", "Find out first whether it was meant. If so, commit the source that was applied."),
        say("apply", "If not, apply to undo it."),
    ]
    return Conclusion("applied-elsewhere", (which, *what), remedies, helps=True, doubt=doubt)
