"""Advice for a resource in a downloaded module. The next `init` undoes an edit there, so only its call can change."""

from dataclasses import dataclass

from store.drift.remedies import ProposedRemedy
from store.values.model import has_sensitive
from store.values.text import Part, Quote, Text

# The words of a `manual` remedy may ask for an edit too.
EDITS = ("set", "unset", "move", "encode", "ignore", "forget", "stabilise", "manual")
MAX_NAMED_INPUTS = 5
_OWN_COPY = "a change by the module's author, or a copy of your own"


@dataclass(frozen=True)
class CallSite:
    """A call site is the block in the user's own source that calls a downloaded module."""

    address: str
    location: str | None
    # The inputs that an attribute is made from. Those that the call sets come first.
    inputs: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.address} ({self.location})" if self.location else self.address

    @property
    def named_inputs(self) -> str:
        return f"the input {' or '.join(self.inputs[:MAX_NAMED_INPUTS])} of {self}"


def through_call(remedy: ProposedRemedy, site: CallSite, *, is_first: bool) -> ProposedRemedy:
    """Reword a remedy as a change to the module's call. The module may transform its input, so this gives no value."""
    opening = f"{remedy.address} is in a downloaded module, which you cannot edit." if is_first else ""
    words: list[Part] = []
    for sentence in filter(None, [(opening,) if opening else (), *_instead(remedy, site, is_first)]):
        words += (" ", *sentence) if words else sentence
    path = site.inputs[0] if site.inputs else ""
    return ProposedRemedy("manual", site.address, path, adopts=remedy.adopts, widens=remedy.widens, note=tuple(words))


def _instead(remedy: ProposedRemedy, site: CallSite, is_first: bool) -> list[Text]:
    path = remedy.path
    # Where the note says it all, it may be a warning against the very edit.
    match "manual" if remedy.note_only and remedy.action != "ignore" else remedy.action:
        case "set" if has_sensitive(remedy.value):
            return [_by_input(remedy, site, "is the value that the service returns"), remedy.note]
        case "set":
            return [_by_input(remedy, site, "comes out as ", Quote(remedy.value)), remedy.note]
        case "unset":
            return [_by_input(remedy, site, "is left unset"), remedy.note]
        case "move":
            moved = f"is left unset, and give the value to the input for {remedy.target}, if the module has one"
            return [_by_input(remedy, site, moved) if site.inputs else _no_way(f"Setting {remedy.target}", site)]
        case "ignore":
            return [_no_way(f"Ignoring changes to {path}", site), _fed(path, site) if is_first else ()]
        case "forget":
            return [_no_way("Letting go of it without deleting the shared object", site)]
    fed = _fed(path, site) or (f"Any edit goes through the inputs of {site}, or takes {_OWN_COPY}.",)
    return [fed if is_first else (), remedy.note]


def _by_input(remedy: ProposedRemedy, site: CallSite, *outcome: Part) -> Text:
    lead = f"{remedy.condition}, " if remedy.condition else ""
    if site.inputs:
        return (f"{lead}{'set' if lead else 'Set'} {site.named_inputs} so that {remedy.path} ", *outcome, ".")
    missing = f"No input of {site} was found that leads to {remedy.path}."
    return (f"{missing} {lead}{'it' if lead else 'It'} takes {_OWN_COPY}, in which {remedy.path} ", *outcome, ".")


def _no_way(what: str, site: CallSite) -> Text:
    return (f"{what} cannot be done from {site}: it takes {_OWN_COPY}.",)


def _fed(path: str, site: CallSite) -> Text:
    return (f"To change {path}, set {site.named_inputs}.",) if site.inputs else ()
