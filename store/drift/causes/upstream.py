"""The configured value moved: `knock-on`, `late-computed`, `input-changed` and `volatile-value`."""

import re

from store.drift.attributes import configured_unknowns
from store.drift.equivalence.amounts import INSTANT, instant
from store.drift.holdings import terms
from store.drift.inquiry import Inquiry
from store.drift.model import Cause
from store.drift.neighbours import identifiers, pointers
from store.drift.source_facts import volatile_calls
from store.drift.sources import Link, Move, Sources
from store.drift.symptom import Finding, Symptom, alike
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


def unknown_value(symptom: Symptom, sources: Sources) -> Finding | None:
    """A configured value is unknown: either something upstream is pending, or it is new on every plan."""
    paths = list(configured_unknowns(symptom)) if has_unknown(symptom.after) else []
    if not paths:
        return hidden_knock_on(symptom, sources)
    origins = [symptom.inquiry.configuration.origin(symptom.address, path) for path in paths]
    link = _best([link for origin in origins for link in sources.links(symptom, origin)])
    function = _function_behind(symptom.before)
    # One expression can hold both a reference and timestamp().
    if link and (link.matched or not function or (link.named and any(origin.exact for origin in origins))):
        return knock_on(symptom, link)
    hint = f"Its last value looks like the result of {function}." if function else _ANY_FUNCTION
    text = f"{symptom.name} is unknown although nothing that it refers to is pending, so it is new on every plan. "
    return Finding("volatile-value", (text + hint,), _STABLE_SOURCE, helps=False)


def hidden_knock_on(symptom: Symptom, sources: Sources) -> Finding | None:
    """An unknown that looks computed, but may be set by a dynamic block or within a larger expression."""
    if not has_unknown(symptom.after) or (symptom.shape and symptom.shape.computed_only):
        return None
    if not symptom.origin.written and not isinstance(bare(symptom.before), list):
        return None
    link = _best(list(sources.links(symptom, symptom.origin)))
    return knock_on(symptom, link) if link and link.matched else None


def moved_value(symptom: Symptom, sources: Sources) -> Finding | None:
    """The plan wants another known value than before."""
    if has_unknown(symptom.after) or _wanted_before(symptom):
        return None
    link = _best(list(sources.links(symptom, symptom.origin)))
    moved = _has_moved(symptom)
    if link and link.matched:
        return from_link(symptom, link)
    if _holds_plan_time(symptom):
        text = (f"{symptom.name} holds the time of the plan, as plantimestamp() gives it, so it is new on every plan.",)
        return Finding("volatile-value", text, _STABLE_SOURCE, helps=False)
    if link and symptom.origin.written and (moved or (link.named and _may_have_moved(symptom))):
        return from_link(symptom, link)
    return _moved_by_itself(symptom) if moved else None


def _may_have_moved(symptom: Symptom) -> bool:
    """No applied plan says what was wanted of this attribute, and the remote side does not explain it."""
    blind = symptom.write is None or has_unknown(symptom.at(symptom.write.planned))
    return blind and not symptom.drifted and not symptom.comparison.equivalent


def _wanted_before(symptom: Symptom) -> bool:
    if symptom.write is not None and alike(symptom.at(symptom.write.planned), symptom.after):
        return True
    return bool(symptom.path) and symptom.drifted and alike(symptom.applied, symptom.after)


def _has_moved(symptom: Symptom) -> bool:
    if not symptom.path:
        return True
    if symptom.write is not None and not has_unknown(planned := symptom.at(symptom.write.planned)):
        return not alike(planned, symptom.after)
    if symptom.write is not None and symptom.write.planned is UNKNOWN and (earlier := symptom.earlier):
        return earlier.open and earlier.planned and not alike(earlier.after, symptom.after)
    return symptom.settled and not symptom.drifted and not symptom.comparison.equivalent


def _moved_by_itself(symptom: Symptom) -> Finding | None:
    if finding := changed_input(symptom, symptom.origin):
        return finding
    again = symptom.earlier is not None and symptom.earlier.open and not alike(symptom.earlier.after, symptom.after)
    calls = volatile_calls(symptom.inquiry.history.source, symptom.address, symptom.path)
    again = again or any(call.function == "plantimestamp" for call in calls)
    if symptom.origin.constant or (symptom.settled and not again):
        return _unexplained_move(symptom)
    text = (
        f"The configuration gave {symptom.name} another value than in the last plan, ",
        symptom.quote(symptom.after),
        ", although nothing that it refers to has moved. Look for plantimestamp(), or for a file that is built anew.",
    )
    # A file that changed once looks the same until the value moves again.
    return Finding("volatile-value", text, _STABLE_SOURCE, helps=False if again else None)


def _unexplained_move(symptom: Symptom) -> Finding:
    text = (
        f"The remote value of {symptom.name} has not changed, but the plan now wants ",
        symptom.quote(symptom.after),
        ". No resource, data source, variable or provider version that driftlog can see has moved.",
    )
    return Finding(
        "unexplained", text, ("Look for an edited local, a file that the configuration reads, or a module.",)
    )


def changed_input(symptom: Symptom, origin: Origin) -> Finding | None:
    """A variable that the stack ignores, or the provider's version."""
    inquiry, fix = symptom.inquiry, ("Apply if the change is wanted; otherwise pin what moved.",)
    moved = differing_variables(inquiry.baseline.variables, inquiry.plan.variables) if inquiry.baseline else []
    if name := next((it for it in moved if it in origin.variables or origin.locals), None):
        text = (f"var.{name} is not what it was at the last apply, and {symptom.name} follows it.",)
        return Finding("input-changed", text, fix, helps=True, source=f"var.{name}")
    if move := inquiry.provider_move(symptom.entry.provider_name):
        text = (f"The configuration is unchanged, but the provider moved ({move}) and now plans {symptom.name} anew.",)
        return Finding("input-changed", text, fix, helps=True, source=move)
    return None


def from_link(symptom: Symptom, link: Link) -> Finding:
    move, inquiry = link.move, symptom.inquiry
    if move.kind == "pending":
        return knock_on(symptom, link)
    old, new = (Quote(mark(it) if symptom.secret or _is_secret(move) else it) for it in (move.old, move.new))
    follows = f" {symptom.name} is set from it{_through(link)}"
    if inquiry.history.converged is None and (move.kind != "data" or _apply_changed_object(inquiry, move)):
        text: Text = (*_surprise(inquiry, move, old, new), f"{follows}, and still has the old value.")
        fix = f"Apply again. To need one apply only, the provider should plan {move.source} as unknown."
        if move.kind == "data":
            fix = f"Apply again. To need one apply only, give {move.address} a depends_on, or use the resource itself."
        return _linked("late-computed", text, fix, link)
    text = (f"{move.source} moved from ", old, " to ", new, f" under an unchanged configuration.{follows}.")
    return _linked("input-changed", text, f"Apply if the new value is wanted; otherwise pin {move.source}.", link)


def _surprise(inquiry: Inquiry, move: Move, old: Quote, new: Quote) -> Text:
    if move.kind == "data":
        return (f"{move.source} was read as ", old, " before the apply changed its object, and now reads ", new, ".")
    if move.kind == "refreshed":
        return (f"The apply left {move.source} as ", old, ", but the refresh found ", new, ".")
    if inquiry.last_round and inquiry.last_round.plan is None:
        return (f"The apply changed {move.source} from ", old, " to ", new, ", which its plan cannot have shown.")
    return (f"The plan said that {move.source} would be ", old, ", but the apply made it ", new, ".")


def knock_on(symptom: Symptom, link: Link) -> Finding:
    change = "is unknown until the apply" if link.move.unknown else "changes in this plan"
    text = (f"{symptom.name} changes only because {link.move.source} {change}, and is set from it{_through(link)}.",)
    return _linked("knock-on", text, f"Fix {link.move.address}; this change goes with it.", link)


def _linked(cause: Cause, text: Text, fix: str, link: Link) -> Finding:
    move = link.move
    follows = (move.address, str(step_name(move.path[0])) if move.path else "")
    helps = None if cause == "knock-on" else True
    route = (move.source, *link.route)
    return Finding(cause, text, (fix,), helps, move.source, route, follows, secret=_is_secret(move))


def _is_secret(move: Move) -> bool:
    return has_sensitive(move.old) or has_sensitive(move.new)


def _through(link: Link) -> str:
    way = f" through {' -> '.join(link.route)}" if link.route else ""
    if link.named:
        return way
    return f"{way} (going by the state's dependencies{' and the matching values' if link.matched else ''})"


def _best(links: list[Link]) -> Link | None:
    return max(links, key=lambda link: (link.matched, link.named), default=None)


def _apply_changed_object(inquiry: Inquiry, move: Move) -> bool:
    """The last apply wrote what the data source now returns, or changed the object that it reads."""
    read = inquiry.data_sources[move.address].value(inquiry.schemas)
    names = move.lost | {name.lower() for name in identifiers(read) | pointers(read)}
    return not (inquiry.last_applied_terms.isdisjoint(move.gained) and inquiry.last_applied_names.isdisjoint(names))


def _function_behind(value: Value) -> str | None:
    texts = list(terms(value))
    if any((found := INSTANT.search(text)) and found[2] for text in texts):
        return "timestamp()"
    return "bcrypt()" if any(_BCRYPT.match(text) for text in texts) else None


def _holds_plan_time(symptom: Symptom) -> bool:
    now = symptom.inquiry.plan.timestamp
    if now is None or symptom.origin.constant:
        return False
    moments = (instant(found[0]) for text in terms(symptom.after) for found in INSTANT.finditer(text))
    return any(moment is not None and abs(moment - int(now.timestamp())) <= _CLOCK_SLACK for moment in moments)
