"""The form of a provider file."""

import tomllib
from decimal import Decimal
from typing import Annotated, Any, Literal, get_args

import msgspec
from msgspec import UNSET, Meta, Struct

from store.drift.causes import Cause
from store.drift.severity_levels import Severity
from store.errors import SetupError

Comparer = Literal[
    "verbatim",
    "ordered",
    "set",
    "caseless",
    "location",
    "whitespace",
    "trailing-newline",
    "trailing-slash",
    "number",
    "flag",
    "duration",
    "quantity",
    "instant",
    "version",
    "ip",
    "protocol",
    "port-range",
    "dns-name",
    "txt-record",
    "url",
    "reference",
    "image",
    "key-material",
    "base64",
    "comma-list",
    "query",
    "json",
    "yaml",
    "xml",
    "policy",
    "empty-is-absent",
]
Sentence = Annotated[str, Meta(min_length=1, max_length=1000)]
NO_FINDING = "no finding"

# An attribute entry states exactly one of these. The text of the first group is the entry's reason.
STATED_WITH_REASON = (
    "changes_on_its_own",
    "shows_outside_change",
    "filled_in",
    "never_read_back",
    "overridden",
    "waits",
    "renews",
    "new_on_every_read",
    "grants",
    "protects",
    "sensitive",
)
FACTS = (*STATED_WITH_REASON, "compare", "aliases", "default", "reads_back_in", "written_as", "cause", "severity")


class _Table(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    pass


class Example(_Table, frozen=True, kw_only=True):
    """An example is a small history and the cause that it must get. TOML has no null, so a side left out is null."""

    expect: str
    # The severity that the finding must have.
    severity: Severity | None = None
    # The type and path to try, where the entry's `match` is a glob.
    at: str | None = None
    # The attribute moves from `was` to `now` after a clean replan, and no plan undoes it.
    was: Any = UNSET
    now: Any = UNSET
    # The configuration says `configured`, the refresh finds `remote`, and the plan would change it.
    configured: Any = UNSET
    remote: Any = UNSET
    history: Literal["create", "update", "later"] = "create"
    # The resource's other attributes.
    resource: dict[str, Any] = {}
    # The attributes of the second resource, for an attachment or a conflict.
    other: dict[str, Any] = {}

    def __post_init__(self) -> None:
        if self.expect not in (NO_FINDING, *get_args(Cause)):
            raise ValueError(f"`expect` is a cause or {NO_FINDING!r}, not {self.expect!r}")
        if self.severity and self.expect == NO_FINDING:
            raise ValueError("an example that expects no finding cannot expect a `severity`")
        if self.is_silent and (self.configured, self.remote) != (UNSET, UNSET):
            raise ValueError("an example has `was` and `now`, or `configured` and `remote`, but not both")

    @property
    def is_silent(self) -> bool:
        return (self.was, self.now) != (UNSET, UNSET)


class Prescription(_Table, frozen=True, kw_only=True):
    """A prescription is an edit that an entry's advice asks for. What it leaves out is taken from the finding."""

    action: Literal["set", "unset", "move", "encode", "ignore", "forget"]
    path: str = ""
    # The path is in the provider's block, and not in the resource's.
    in_provider: bool = False
    target: str = ""
    value: Any = None
    # The value is a share of this attribute of the resource.
    times: str = ""
    # It holds only for a finding on a resource whose type fits this glob, and that has one of these causes.
    on: str = "*"
    causes: tuple[Cause, ...] = ()
    adopts: bool = False
    needs_apply: bool = False

    def __post_init__(self) -> None:
        if self.value is not None and self.action != "set":
            raise ValueError("only a remedy whose action is `set` takes a `value`")
        if self.action == "set" and self.path and self.value is None:
            raise ValueError("a remedy that sets a `path` needs a `value`")
        if bool(self.target) != (self.action in ("move", "encode")):
            raise ValueError("a remedy takes a `target` if, and only if, its action is `move` or `encode`")
        if self.in_provider and not (self.action == "set" and self.path):
            raise ValueError("a remedy with `in_provider` has to set a `path`")
        if self.times and (isinstance(self.value, bool) or not isinstance(self.value, int | Decimal)):
            raise ValueError("a remedy with `times` needs a number as its `value`")


class Entry(_Table, frozen=True, kw_only=True):
    reason: Sentence | None = None
    advice: Sentence | None = None
    remedies: tuple[Prescription, ...] = ()
    # The page or source file that the entry was checked against.
    source: Sentence | None = None
    examples: tuple[Example, ...] = ()

    def __post_init__(self) -> None:
        if not self.examples:
            raise ValueError("an entry needs at least one example, in `examples`")
        if self.remedies and not self.advice:
            raise ValueError("an entry with `remedies` needs `advice`, which says them in words")

    @property
    def why(self) -> str:
        return self.reason or "A provider file says so."


class _Conditional(Entry, frozen=True, kw_only=True):
    when: dict[str, Any] = {}
    when_set: tuple[str, ...] = ()
    when_unset: tuple[str, ...] = ()


class AttributeEntry(_Conditional, frozen=True, kw_only=True):
    match: str | tuple[str, ...]
    changes_on_its_own: Sentence | None = None
    shows_outside_change: Sentence | None = None
    filled_in: Sentence | None = None
    never_read_back: Sentence | None = None
    overridden: Sentence | None = None
    waits: Sentence | None = None
    renews: Sentence | None = None
    new_on_every_read: Sentence | None = None
    grants: Sentence | None = None
    protects: Sentence | None = None
    sensitive: Sentence | None = None
    compare: Comparer | tuple[Comparer, ...] | None = None
    aliases: tuple[tuple[str, ...], ...] | None = None
    default: Any = None
    reads_back_in: str | None = None
    written_as: str | None = None
    cause: Cause | None = None
    severity: Severity | None = None
    # For `severity`: it holds only for findings of these causes.
    causes: tuple[Cause, ...] = ()
    # For `grants` and `protects` on text: the values that do so.
    values: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if sum(getattr(self, name) is not None for name in FACTS) != 1:
            raise ValueError(f"an attribute entry states exactly one of {', '.join(FACTS)}")
        if self.severity and not self.reason:
            raise ValueError("an entry that states a `severity` needs a `reason`, which the finding gives")
        if self.sensitive and (self.when or self.when_set or self.when_unset):
            raise ValueError("an entry that states `sensitive` always holds, so it takes no condition")
        if self.causes and not self.severity:
            raise ValueError("`causes` is only for an entry that states a `severity`")

    @property
    def fact(self) -> str:
        return next(name for name in FACTS if getattr(self, name) is not None)

    @property
    def why(self) -> str:
        return str(getattr(self, self.fact)) if self.fact in STATED_WITH_REASON else super().why

    @property
    def patterns(self) -> tuple[str, ...]:
        return as_tuple(self.match)

    @property
    def comparers(self) -> tuple[str, ...]:
        return as_tuple(self.compare or ())


class Attachment(_Conditional, frozen=True, kw_only=True):
    """An attachment is a resource that manages a part of another's attribute. The conditions are on the child."""

    child: str
    parent: str
    # The parent's attribute that the child names it by. Without it, any of the parent's names will do.
    parent_key: str | None = None
    # Attributes that must agree too, as `name` or `child's=parent's`.
    same: tuple[str, ...] = ()
    # The child's attributes whose values turn up in the parent's.
    holds: tuple[str, ...] = ()
    # The child manages all of the parent's attribute.
    whole: bool = False


class Conflict(Entry, frozen=True, kw_only=True):
    """In a conflict, two resources write the same thing and neither is a part of the other."""

    between: tuple[str, str]
    # Each names an attribute of both, as `name` or `first's=second's`.
    same: tuple[str, ...] = ()
    overlap: tuple[str, ...] = ()
    prefix: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.same or self.prefix):
            raise ValueError("a conflict needs `same` or `prefix`, to say when two resources meet")


class WordList(Entry, frozen=True, kw_only=True):
    """These words in an attribute's name suggest something about it. `{word}` in an example is each in turn."""

    name: str
    words: tuple[str, ...]


class ProviderFile(_Table, frozen=True, kw_only=True):
    attribute: tuple[AttributeEntry, ...] = ()
    attachment: tuple[Attachment, ...] = ()
    conflict: tuple[Conflict, ...] = ()
    guess: tuple[WordList, ...] = ()

    @property
    def entries(self) -> tuple[Entry, ...]:
        return (*self.attribute, *self.attachment, *self.conflict, *self.guess)


def as_tuple(value: str | tuple[str, ...]) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else value


def read_provider_file(name: str, text: str) -> ProviderFile:
    try:
        return msgspec.convert(tomllib.loads(text, parse_float=Decimal), ProviderFile)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise SetupError(f"{name}: {str(error).replace('`$.', '`')}") from None
