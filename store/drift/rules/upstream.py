"""The configured value moved: `knock-on`, `late-computed`, `input-changed` and `volatile-value`."""

import re

from store.drift.causes import Cause
from store.drift.changes.attribute_change import AttributeChange, Conclusion, alike
from store.drift.changes.differences import configured_unknowns
from store.drift.context import PlanContext
from store.drift.equivalence.amounts import INSTANT, instant
from store.drift.ownership.index import terms
from store.drift.ownership.names import identifiers, pointers
from store.drift.upstream.links import Link, Move, Upstream
from store.drift.upstream.source_facts import volatile_calls
from store.terraform.configuration import Origin
from store.terraform.variables import differing_variables
from store.values.model import UNKNOWN, Value, bare, has_sensitive, has_unknown, mark
from store.values.paths import step_name
from store.values.text import Quote, Text

_BCRYPT = re.compile(r"\$2[aby]\$\d\d\$")
_CLOCK_SLACK = 5  # Seconds between a plan's timestamp and what `plantimestamp()` gave it.
_ANY_FUNCTION = "The plan hides function calls: look for timestamp(), uuid() or bcrypt()."
_STABLE_SOURCE = (
    "Take the value from something that is kept in the state, such as time_static, random_uuid or "
    "random_password's bcrypt_hash.",
)


def unknown_value(change: AttributeChange, upstream: Upstream) -> Conclusion | None:
    """A configured value is unknown: either something upstream is pending, or it is new on every plan."""
    paths = list(configured_unknowns(change)) if has_unknown(change.after) else []
    if not paths:
        return hidden_knock_on(change, upstream)
    origins = [change.context.configuration.origin(change.address, path) for path in paths]
    link = _best([link for origin in origins for link in upstream.links(change, origin)])
    function = _function_behind(change.before)
    # One expression can hold both a reference and timestamp().
    if link and (link.matched or not function or (link.named and any(origin.exact for origin in origins))):
        return knock_on(change, link)
    hint = f"Its last value looks like the result of {function}." if function else _ANY_FUNCTION
    text = f"{change.name} is unknown although nothing that it refers to is pending, so it is new on every plan. "
    return Conclusion("volatile-value", (text + hint,), _STABLE_SOURCE, helps=False)


def hidden_knock_on(change: AttributeChange, upstream: Upstream) -> Conclusion | None:
    """An unknown that looks computed, but may be set by a dynamic block or within a larger expression."""
    if not has_unknown(change.after) or (change.shape and change.shape.computed_only):
        return None
    if not change.origin.written and not isinstance(bare(change.before), list):
        return None
    link = _best(list(upstream.links(change, change.origin)))
    return knock_on(change, link) if link and link.matched else None


def moved_value(change: AttributeChange, upstream: Upstream) -> Conclusion | None:
    """The plan wants another known value than before."""
    if has_unknown(change.after) or _wanted_before(change):
        return None
    link = _best(list(upstream.links(change, change.origin)))
    moved = _has_moved(change)
    if link and link.matched:
        return from_link(change, link)
    if _holds_plan_time(change):
        text = (f"{change.name} holds the time of the plan, as plantimestamp() gives it, so it is new on every plan.",)
        return Conclusion("volatile-value", text, _STABLE_SOURCE, helps=False)
    if link and change.origin.written and (moved or (link.named and _may_have_moved(change))):
        return from_link(change, link)
    return _moved_by_itself(change) if moved else None


def _may_have_moved(change: AttributeChange) -> bool:
    """No applied plan says what was wanted of this attribute, and the remote side does not explain it."""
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
    # A file that changed once looks the same until the value moves again.
    return Conclusion("volatile-value", text, _STABLE_SOURCE, helps=False if again else None)


def _unexplained_move(change: AttributeChange) -> Conclusion:
    text = (
        f"The remote value of {change.name} has not changed, but the plan now wants ",
        change.quote(change.after),
        ". No resource, data source, variable or provider version that driftlog can see has moved.",
    )
    return Conclusion(
        "unexplained", text, ("Look for an edited local, a file that the configuration reads, or a module.",)
    )


def changed_input(change: AttributeChange, origin: Origin) -> Conclusion | None:
    """A variable that the stack ignores, or the provider's version."""
    context, fix = change.context, ("Apply if the change is wanted; otherwise pin what moved.",)
    moved = differing_variables(context.baseline.variables, context.plan.variables) if context.baseline else []
    if name := next((it for it in moved if it in origin.variables or origin.locals), None):
        text = (f"var.{name} is not what it was at the last apply, and {change.name} follows it.",)
        return Conclusion("input-changed", text, fix, helps=True, source=f"var.{name}")
    if move := context.provider_move(change.entry.provider_name):
        text = (f"The configuration is unchanged, but the provider moved ({move}) and now plans {change.name} anew.",)
        return Conclusion("input-changed", text, fix, helps=True, source=move)
    return None


def from_link(change: AttributeChange, link: Link) -> Conclusion:
    move, context = link.move, change.context
    if move.kind == "pending":
        return knock_on(change, link)
    old, new = (Quote(mark(it) if change.secret or _is_secret(move) else it) for it in (move.old, move.new))
    follows = f" {change.name} is set from it{_through(link)}"
    if context.evidence.converged is None and (move.kind != "data" or _apply_changed_object(context, move)):
        text: Text = (*_surprise(context, move, old, new), f"{follows}, and still has the old value.")
        fix = f"Apply again. To need one apply only, the provider should plan {move.source} as unknown."
        if move.kind == "data":
            fix = f"Apply again. To need one apply only, give {move.address} a depends_on, or use the resource itself."
        return _linked("late-computed", text, fix, link)
    text = (f"{move.source} moved from ", old, " to ", new, f" under an unchanged configuration.{follows}.")
    return _linked("input-changed", text, f"Apply if the new value is wanted; otherwise pin {move.source}.", link)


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
    return _linked("knock-on", text, f"Fix {link.move.address}; this change goes with it.", link)


def _linked(cause: Cause, text: Text, fix: str, link: Link) -> Conclusion:
    move = link.move
    follows = (move.address, str(step_name(move.path[0])) if move.path else "")
    helps = None if cause == "knock-on" else True
    route = (move.source, *link.route)
    return Conclusion(cause, text, (fix,), helps, move.source, route, follows, secret=_is_secret(move))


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
    """The last apply wrote what the data source now returns, or changed the object that it reads."""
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
