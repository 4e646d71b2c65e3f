"""The configured value moved: `knock-on`, `late-computed`, `input-changed` and `volatile-value`."""

import re

from msgspec.structs import replace

from store.drift.causes import Cause
from store.drift.changes.attribute_change import AttributeChange
from store.drift.changes.blanks import alike
from store.drift.changes.differences import configured_unknowns
from store.drift.context import PlanContext
from store.drift.equivalence.amounts import INSTANT, instant
from store.drift.ownership.index import terms
from store.drift.ownership.names import identifiers, pointers
from store.drift.providers.entries import AttributeEntry
from store.drift.providers.patterns import names_of
from store.drift.remedies import ProposedRemedy, say
from store.drift.rules.conclusion import Conclusion
from store.drift.upstream.links import Link, Move
from store.drift.upstream.source_facts import volatile_calls
from store.terraform.configuration import Origin
from store.terraform.variables import changed_variables
from store.values.model import ABSENT, UNKNOWN, Value, bare, has_sensitive, has_unknown, mark
from store.values.paths import render_path, step_name
from store.values.text import Quote, Text

_BCRYPT = re.compile(r"\$2[aby]\$\d\d\$")
_CLOCK_SLACK = 5  # Seconds between a plan's timestamp and what `plantimestamp()` gave it.
_ANY_FUNCTION = "The plan hides function calls: look for timestamp(), uuid() or bcrypt()."
_STABLE_SOURCE = (
    "Take the value from something that is kept in the state, such as time_static, random_uuid or "
    "random_password's bcrypt_hash."
)


def unknown_value(change: AttributeChange) -> Conclusion | None:
    """Explain a configured value that is unknown: either something upstream is pending, or it is new on every plan."""
    paths = list(configured_unknowns(change)) if has_unknown(change.after) else []
    if not paths:
        return hidden_knock_on(change)
    origins = [change.context.configuration.origin(change.address, path) for path in paths]
    link = _best([link for origin in origins for link in change.context.upstream.links(change, origin)])
    function = _function_behind(change.before)
    # One expression can hold both a reference and timestamp().
    if link and (link.matched or not function or (link.named and any(origin.exact for origin in origins))):
        return knock_on(change, link)
    hint = f"Its last value looks like the result of {function}." if function else _ANY_FUNCTION
    text = f"{change.name} is unknown although nothing that it refers to is pending, so it is new on every plan. "
    hidden = any(origin.locals or not origin.written for origin in origins)
    doubt = "a local or a dynamic block hides what it is set from. The source would settle it." if hidden else ""
    return Conclusion("volatile-value", (text + hint,), [_stabilise(change)], helps=False, doubt=doubt)


def _stabilise(change: AttributeChange) -> ProposedRemedy:
    # A secret cannot be written as a literal, but it can still be kept in the state.
    present = ABSENT if change.secret or has_sensitive(change.before) else change.before
    path = render_path(change.written_path)
    return ProposedRemedy("stabilise", change.address, path, present, note=(_STABLE_SOURCE,))


def hidden_knock_on(change: AttributeChange) -> Conclusion | None:
    """Explain an unknown that looks computed, but may be set by a dynamic block or within a larger expression."""
    if not has_unknown(change.after) or (change.shape and change.shape.computed_only):
        return None
    if not change.origin.written and not isinstance(bare(change.before), list):
        return None
    link = _best(list(change.context.upstream.links(change, change.origin)))
    return knock_on(change, link) if link and link.matched else None


def moved_value(change: AttributeChange) -> Conclusion | None:
    """Explain why the plan wants another known value than before."""
    if has_unknown(change.after) or _wanted_before(change):
        return None
    link = _best(list(change.context.upstream.links(change, change.origin)))
    moved = _has_moved(change)
    if link and link.matched:
        return from_link(change, link)
    if _holds_plan_time(change):
        text = (f"{change.name} holds the time of the plan, as plantimestamp() gives it, so it is new on every plan.",)
        return Conclusion("volatile-value", text, [_stabilise(change)], helps=False)
    if link and change.origin.written and (moved or (link.named and _may_have_moved(change))):
        return from_link(change, link)
    found = _moved_by_itself(change) if moved else None
    # That the remote value has moved as well is more than the history can say of the wanted one.
    return None if found and found.cause == "unexplained" and not alike(change.stored, change.before) else found


def _may_have_moved(change: AttributeChange) -> bool:
    """Tell whether the configured value may have changed, where neither an applied plan nor drift says more."""
    blind = change.write is None or has_unknown(change.at(change.write.planned))
    return blind and not change.drifted and not change.comparison.equivalent


def _wanted_before(change: AttributeChange) -> bool:
    if change.write is not None and alike(change.at(change.write.planned), change.after):
        return True
    return bool(change.path) and change.drifted and alike(change.applied, change.after)


def _has_moved(change: AttributeChange) -> bool:
    if not change.path:
        return True
    if change.write is not None and not has_unknown(planned := change.at(change.write.planned)):
        return not alike(planned, change.after)
    if change.write is not None and change.write.planned is UNKNOWN and (earlier := change.earlier):
        return earlier.open and earlier.planned and not alike(earlier.after, change.after)
    return change.settled and not change.drifted and not change.comparison.equivalent


def _moved_by_itself(change: AttributeChange) -> Conclusion | None:
    if finding := changed_input(change, change.origin):
        return finding
    again = change.earlier is not None and change.earlier.open and not alike(change.earlier.after, change.after)
    calls = volatile_calls(change.context.evidence.source, change.address, change.path)
    again = again or any(call.function == "plantimestamp" for call in calls)
    if change.origin.constant or (change.settled and not again):
        return _unexplained_move(change)
    text = (
        f"The configuration gave {change.name} another value than in the last plan, ",
        change.quote(change.after),
        ", although nothing that it refers to has moved. Look for plantimestamp(), or for a file that is built anew.",
    )
    doubt = "" if again else "a file that changed once looks the same. If it moves in the next plan too, it was right."
    return Conclusion("volatile-value", text, [_stabilise(change)], helps=False if again else None, doubt=doubt)


def _unexplained_move(change: AttributeChange) -> Conclusion:
    text = (
        f"The remote value of {change.name} has not changed, but the plan now wants ",
        change.quote(change.after),
        ". No resource, data source, variable or provider version that driftlog can see has moved.",
    )
    look = say("manual", "Look for an edited local, a file that the configuration reads, or a module.")
    return Conclusion("unexplained", text, [look])


def changed_input(change: AttributeChange, origin: Origin) -> Conclusion | None:
    """Conclude that an input changed: a variable that the stack ignores, or the provider's version."""
    context = change.context
    fix = [say("apply", "Apply if the change is wanted."), say("manual", "Otherwise pin what moved.")]
    moved = changed_variables(context.baseline, context.plan) if context.baseline else []
    if name := next((it for it in moved if it in origin.variables or origin.locals), None):
        text = (f"var.{name} is not what it was at the last apply, and {change.name} follows it.",)
        doubt = "" if name in origin.variables else "a local hides what it is set from. The source would settle it."
        return Conclusion("input-changed", text, fix, helps=True, doubt=doubt, source=f"var.{name}")
    if move := context.provider_move(change.entry.provider_name):
        text = (f"The configuration is unchanged, but the provider moved ({move}) and now plans {change.name} anew.",)
        doubt = "nothing else that driftlog can see has moved. A plan with the old version would settle it."
        return Conclusion("input-changed", text, fix, helps=True, doubt=doubt, source=move)
    return None


def moved_version(change: AttributeChange) -> Conclusion | None:
    return changed_input(change, change.origin)


def from_link(change: AttributeChange, link: Link) -> Conclusion:
    move, context = link.move, change.context
    if move.kind == "pending":
        return knock_on(change, link)
    old, new = (Quote(mark(it) if change.secret or _is_secret(move) else it) for it in (move.old, move.new))
    follows = f" {change.name} is set from it{_through(link)}"
    moved: Text = (f"{move.source} moved from ", old, " to ", new)
    if move.kind == "data" and (volatile := _new_on_every_read(change, link, (*moved, f".{follows}."))):
        return volatile
    outside = _entry(context, move, "shows_outside_change") if move.kind == "refreshed" else None
    follows_apply = outside is None and not change.clean_since_apply
    if follows_apply and (move.kind != "data" or _apply_changed_object(context, move)):
        return _late(change, link, (*_surprise(context, move, old, new), f"{follows}, and still has the old value."))
    text = (*moved, f" under an unchanged configuration.{follows}.")
    if outside:
        look = f"Look at what was done to {move.address} outside Terraform: an apply here will not undo it."
        return replace(_linked("input-changed", text, [say("manual", look)], link), entry=outside)
    remedies = [say("apply", "Apply if the new value is wanted."), say("manual", f"Otherwise pin {move.source}.")]
    found = _linked("input-changed", text, remedies, link)
    if not change.clean_since_apply and not found.doubt:
        return replace(
            found, doubt="the apply may have moved it, or it may be new on every read. The next plan would show."
        )
    return found


def _late(change: AttributeChange, link: Link, text: Text) -> Conclusion:
    move = link.move
    once = say("report", f"To need one apply only, the provider should plan {move.source} as unknown.")
    if move.kind == "data":
        once = say("manual", f"To need one apply only, give {move.address} a depends_on, or use the resource itself.")
    found = _linked("late-computed", text, [say("apply", "Apply again."), once], link)
    if move.kind != "applied" and not found.doubt:
        return replace(found, doubt="a change from outside just after the apply would look the same.")
    return found


def _new_on_every_read(change: AttributeChange, link: Link, text: Text) -> Conclusion | None:
    """Conclude that a data source changes at every read.

    Either its provider file says so, or it changed in two plans with an apply between them.
    """
    move, earlier = link.move, change.earlier
    again = earlier is not None and earlier.open and earlier.source == move.source
    again = again and earlier is not None and not alike(earlier.after, change.after)
    twice = again and earlier is not None and (change.write is not None or earlier.cause == "volatile-value")
    entry = _entry(change.context, move, "new_on_every_read")
    if not (twice or entry):
        return None
    keep = f"Do not set {change.name} from {move.address}: keep the value in a resource, or pass it write-only."
    found = _linked("volatile-value", (*text, " It is new on every read."), [say("stabilise", keep)], link)
    doubt = found.doubt or ("" if entry else "it has moved for two plans in a row, which may be chance.")
    return replace(found, helps=False, entry=entry, doubt=doubt)


def _entry(context: PlanContext, move: Move, fact: str) -> AttributeEntry | None:
    resource = context.data_sources.get(move.address) or context.drift.get(move.address)
    if resource is None:
        return None
    kind = f"data.{resource.type}" if resource.mode == "data" else resource.type
    facts = context.evidence.knowledge.about(kind, None)
    return facts.first(fact, names_of(move.path))


def _surprise(context: PlanContext, move: Move, old: Quote, new: Quote) -> Text:
    if move.kind == "data":
        return (f"{move.source} was read as ", old, " before the apply changed its object, and now reads ", new, ".")
    if move.kind == "refreshed":
        return (f"The apply left {move.source} as ", old, ", but the refresh found ", new, ".")
    if context.last_apply and context.last_apply.plan is None:
        return (f"The apply changed {move.source} from ", old, " to ", new, ", which its plan cannot have shown.")
    return (f"The plan said that {move.source} would be ", old, ", but the apply made it ", new, ".")


def knock_on(change: AttributeChange, link: Link) -> Conclusion:
    what = "is unknown until the apply" if link.move.unknown else "changes in this plan"
    text = (f"{change.name} changes only because {link.move.source} {what}, and is set from it{_through(link)}.",)
    return _linked("knock-on", text, [say("fix-root", f"Fix {link.move.address}; this change goes with it.")], link)


def _linked(cause: Cause, text: Text, remedies: list[ProposedRemedy], link: Link) -> Conclusion:
    move = link.move
    follows = (move.address, str(step_name(move.path[0])) if move.path else "")
    helps = None if cause == "knock-on" else True
    doubt = "" if link.named else "the plan hides the way from one to the other. The source would settle it."
    route = (move.source, *link.route)
    return Conclusion(cause, text, remedies, helps, doubt, None, move.source, route, follows, secret=_is_secret(move))


def _is_secret(move: Move) -> bool:
    return has_sensitive(move.old) or has_sensitive(move.new)


def _through(link: Link) -> str:
    way = f" through {' -> '.join(link.route)}" if link.route else ""
    if link.named:
        return way
    return f"{way} (going by the state's dependencies{' and the matching values' if link.matched else ''})"


def _best(links: list[Link]) -> Link | None:
    return max(links, key=lambda link: (link.matched, link.named), default=None)


def _apply_changed_object(context: PlanContext, move: Move) -> bool:
    """Tell whether the last apply wrote what the data source now returns, or changed the object that it reads."""
    read = context.data_sources[move.address].value(context.schemas)
    names = move.lost | {name.lower() for name in identifiers(read) | pointers(read)}
    return not (context.last_applied_terms.isdisjoint(move.gained) and context.last_applied_names.isdisjoint(names))


def _function_behind(value: Value) -> str | None:
    texts = list(terms(value))
    if any((found := INSTANT.search(text)) and found[2] for text in texts):
        return "timestamp()"
    return "bcrypt()" if any(_BCRYPT.match(text) for text in texts) else None


def _holds_plan_time(change: AttributeChange) -> bool:
    now = change.context.plan.timestamp
    if now is None or change.origin.constant:
        return False
    moments = (instant(found[0]) for text in terms(change.after) for found in INSTANT.finditer(text))
    return any(moment is not None and abs(moment - int(now.timestamp())) <= _CLOCK_SLACK for moment in moments)
