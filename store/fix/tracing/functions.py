"""The functions that values commonly pass through. The result of any other is unknown."""

from collections.abc import Callable
from decimal import Decimal

from store.fix.tracing.terms import Held, Place, Term, TermSet, as_text, computed, elements, look_up, passed, plain
from store.values.model import UNKNOWN, has_unknown

# Each gives back unchanged a text that it has made, so a wanted result will do as its argument.
RESPELLINGS: dict[str, Callable[[str], str]] = {
    "lower": str.lower,
    "upper": str.upper,
    "trimspace": str.strip,
    "chomp": lambda text: text.rstrip("\r\n"),
}
ENCODINGS = ("jsonencode", "yamlencode", "base64encode")
_CONVERSIONS = ("tostring", "tonumber", "tobool", "tolist", "tomap", "toset", "sensitive", "nonsensitive")


def call(name: str, arguments: list[Term], place: Place) -> Term:
    match name, arguments:
        case _, [only] if name in (*_CONVERSIONS, *RESPELLINGS, *ENCODINGS):
            return _converted(name, only, place)
        case "merge" | "concat", _:
            return Term(_joined(name, arguments), place, "joined", operands=arguments, function=name)
        case "lookup", [collection, key, default]:
            return _first([look_up(collection, key, None), default], place, (UNKNOWN,))
        case "lookup", [collection, key]:
            return look_up(collection, key, place)
        case "element", [Term(value=[_, *_] as items) as collection, Term(value=int(at))]:
            return look_up(collection, computed(at % len(items), None, arguments[1:]), place)
        case "try", [_, *_]:
            return _first(arguments, place, (UNKNOWN,))
        case "coalesce", [_, *_]:
            return _first(arguments, place, (UNKNOWN, None, ""))
        case "length" | "keys" | "values" | "flatten", [Term(value=list() | dict()) as collection]:
            return Term(_of_collection(name, collection), place, function="keys", operands=arguments)
    return computed(_result(name, arguments), place, arguments)


def _converted(name: str, argument: Term, place: Place) -> Term:
    term = passed(argument, place)
    term.function = name
    if name in RESPELLINGS:
        term.value = RESPELLINGS[name](term.value) if isinstance(term.value, str) else UNKNOWN
    elif name in ENCODINGS:
        term.value = UNKNOWN
    elif name == "toset" and isinstance(term.value, list):
        term.value = TermSet(term.value)
    elif name == "tostring" and as_text(term.value) is not None:
        term.value = as_text(term.value)
    return term


def _joined(name: str, arguments: list[Term]) -> Held:
    values = [it.value for it in arguments if it.value is not None]
    if name == "merge" and all(isinstance(it, dict) for it in values):
        return {key: member for it in values if isinstance(it, dict) for key, member in it.items()}
    if name == "concat" and all(isinstance(it, list) for it in values):
        return [item for it in values if isinstance(it, list) for item in it]
    return UNKNOWN


def _first(choices: list[Term], place: Place, skipped: tuple[Held, ...]) -> Term:
    usable = (it for it in choices if it.value not in skipped or (it.value is UNKNOWN and not it.missing))
    chosen = next(usable, choices[-1])
    at = choices.index(chosen)
    # What is unknown may fail, and then the rest are used.
    term = passed(chosen, place, *choices[:at], *(choices[at + 1 :] if chosen.value is UNKNOWN else ()))
    term.preferred = choices[0] if at else None
    return term


def _of_collection(name: str, collection: Term) -> Held:
    turns = elements(collection) or []
    if name == "length":
        return len(turns)
    if name != "flatten":
        return [key if name == "keys" else value for _, key, value in turns]
    flat, waiting = [], [collection]
    while waiting:
        term = waiting.pop()
        if term.value is UNKNOWN:
            return UNKNOWN
        waiting += reversed(term.value) if isinstance(term.value, list) else ()
        flat += [] if isinstance(term.value, list) else [term]
    return flat


def _result(name: str, arguments: list[Term]) -> Held:
    if name not in ("max", "min", "contains", "length"):
        return UNKNOWN
    values = [plain(it) for it in arguments]
    numbers = [it for it in values if isinstance(it, int | Decimal)]
    match name, values:
        case "max" | "min", [_, *_] if len(numbers) == len(values):
            return max(numbers) if name == "max" else min(numbers)
        case "contains", [list(items), item] if not has_unknown(values):
            return item in items
        case "length", [str(text)]:
            return len(text)
    return UNKNOWN
