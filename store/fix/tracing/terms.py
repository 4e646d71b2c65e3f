"""A term is the value of one expression in one instance, with the terms that it comes from."""

from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from typing import Literal, TypeAlias

from store.fix.layout import Layout
from store.terraform import hcl
from store.values.equality import number_text
from store.values.model import UNKNOWN, Unknown, Value

Step: TypeAlias = str | int
Held: TypeAlias = "bool | int | Decimal | str | Unknown | list[Term] | dict[str, Term] | None"
Position: TypeAlias = tuple[Path, int, int, str]

Kind = Literal[
    # A constant, an object or a list is written out here.
    "written",
    # A quoted string or a heredoc. Its operands are its interpolations.
    "template",
    # It hands on the value of `inner`, perhaps through `function`.
    "passed",
    # A call of merge() or concat(), whose operands are its arguments.
    "joined",
    # It is worked out from its operands, in a way that cannot be reversed.
    "computed",
    # A variable that the call, or the -var-file, in `place` could set and does not. `inner` is its default.
    "input",
    # The content of the user's file in `place`.
    "file",
    # One block, and all the nested blocks of one type.
    "block",
    "blocks",
]


@dataclass(frozen=True)
class Text:
    """A file, or a JSON document in one, which is read as the HCL that it nearly is."""

    layout: Layout
    owned: bool
    is_json: bool = False
    # `${` begins an interpolation here, as it does not in a data file.
    interpolates: bool = True


@dataclass(frozen=True)
class Place:
    text: Text
    syntax: hcl.Syntax | None
    # Written here, this expression would be true for this instance alone: `each.key == "blue"`.
    condition: str = ""

    @property
    def span(self) -> tuple[int, int]:
        return (self.syntax.start_byte, self.syntax.end_byte) if self.syntax else (0, len(self.text.layout.content))

    @property
    def written(self) -> str:
        return self.text.layout.content[slice(*self.span)].decode(errors="replace")


@dataclass(eq=False)
class Term:
    value: Held = UNKNOWN
    place: Place | None = None
    kind: Kind = "computed"
    inner: "Term | None" = None
    operands: "list[Term]" = field(default_factory=list)
    # The function that is called. `keys` stands for any that reads only its operands' keys.
    function: str = ""
    # For a heredoc or a file, this reads the text as JSON, if it is JSON.
    document: "Callable[[], Term | None] | None" = None
    # It was looked up in this collection by this step. If it is `missing`, the collection has no such member.
    within: "tuple[Term, Step] | None" = None
    missing: bool = False
    # This would be used if it had a value, as the first argument of try() or coalesce() is.
    preferred: "Term | None" = None
    # The value comes from where no edit reaches, and this tells the user where.
    refusal: str = ""
    # The name of an input.
    name: str = ""
    # For a block that a `dynamic` block makes, the collection and the step of its element.
    generated: "tuple[Term, Step] | None" = None

    @property
    def syntax(self) -> hcl.Syntax | None:
        return self.place.syntax if self.place else None

    @property
    def position(self) -> Position | None:
        return (self.place.text.layout.file, *self.place.span, self.name) if self.place else None


class TermSet(list[Term]):
    """The elements are their own keys."""


def passed(inner: Term, place: Place | None, *operands: Term) -> Term:
    return Term(inner.value, place, "passed", inner, list(operands), missing=inner.missing, refusal=inner.refusal)


def computed(value: Held, place: Place | None, operands: list[Term]) -> Term:
    refusal = next((it.refusal for it in operands if it.refusal), "") if value is UNKNOWN else ""
    return Term(value, place, operands=operands, refusal=refusal)


def members(term: Term) -> dict[Step, Term]:
    if isinstance(term.value, list):
        return dict(enumerate(term.value))
    return dict(term.value.items()) if isinstance(term.value, dict) else {}


def elements(term: Term) -> list[tuple[Step, Term, Term]] | None:
    """Return the step, the key and the value of each turn of a loop over the term, or None if they are not known."""
    if isinstance(term.value, TermSet):
        return [(at, it, it) for at, it in sorted(enumerate(term.value), key=lambda it: as_text(it[1].value) or "")]
    if isinstance(term.value, list):
        return [(at, Term(at), it) for at, it in enumerate(term.value)]
    if isinstance(term.value, dict):
        return [(key, Term(key), term.value[key]) for key in sorted(term.value)]
    return None


def look_up(collection: Term, key: Term, place: Place | None) -> Term:
    text = as_text(key.value)
    if text is None or (collection.value is UNKNOWN and not collection.missing):
        return computed(UNKNOWN, place, [collection, key])
    is_index = isinstance(key.value, int) and not isinstance(collection.value, dict)
    step: Step = int(text) if text.isdecimal() and (is_index or isinstance(collection.value, list)) else text
    member = collection.value.get(text) if isinstance(collection.value, dict) else members(collection).get(step)
    found = passed(member, place, key) if member else Term(UNKNOWN, place, "passed", operands=[key], missing=True)
    found.within = collection, step
    return found


def plain(term: Term) -> Value:
    if isinstance(term.value, dict):
        return {key: plain(member) for key, member in term.value.items()}
    return [plain(it) for it in term.value] if isinstance(term.value, list) else term.value


def as_text(value: object) -> str | None:
    """Convert to a string as Terraform does."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, int | Decimal):
        return number_text(value)
    return value if isinstance(value, str) else None
