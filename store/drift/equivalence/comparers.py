"""The comparers that a provider file can name, in one table."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from store.drift.equivalence import amounts, documents, names, spelling
from store.drift.equivalence.traits import AttributeTraits

# Given the remote text and the configured one: True if they are the same, False if they differ, None if it cannot tell.
Test = Callable[[str, str, AttributeTraits], bool | None]


@dataclass(frozen=True, slots=True)
class Comparer:
    """A comparer is one named way to compare values.

    One with neither a `form` nor a `test` steers the walk through lists and documents, in `compare.py`.
    """

    # What a finding says that the two values differ in.
    rule: str
    # Gives one spelling for all that it takes as the same. An entry's forms are applied one after another.
    form: Callable[[str], str] | None = None
    test: Test | None = None
    # What the texts suggest but cannot prove. It is a guess, even where an entry names the comparer.
    probably: Test | None = None

    def same(self, remote: str, wanted: str, traits: AttributeTraits) -> bool | None:
        """Compare two texts with this comparer alone, allowing it to guess. None means that it cannot tell."""
        if self.form:
            return self.form(remote) == self.form(wanted) or None
        if self.probably and self.probably(remote, wanted, traits):
            return True
        return self.test(remote, wanted, traits) if self.test else None


COMPARERS: dict[str, Comparer] = {
    "verbatim": Comparer("nothing"),
    "ordered": Comparer("nothing"),
    "set": Comparer("order"),
    "trailing-newline": Comparer("a trailing newline", form=lambda text: text.rstrip("\r\n")),
    "query": Comparer("the layout of a query", form=spelling.query),
    "whitespace": Comparer("white space", form=lambda text: " ".join(text.split())),
    "txt-record": Comparer("the quoting of a DNS record", form=spelling.txt_record),
    "caseless": Comparer("case", form=str.lower),
    "location": Comparer("case and spacing", form=spelling.squeezed),
    "trailing-slash": Comparer("a trailing slash", form=lambda text: text.removesuffix("/") or text),
    "dns-name": Comparer("the case, escapes or trailing dot of a DNS name", form=names.dns_name),
    "image": Comparer("an image's default registry or tag", form=names.image),
    "comma-list": Comparer("order", form=spelling.comma_list),
    "number": Comparer("the form of a number", test=amounts.same_number),
    "flag": Comparer("the form of a flag", test=amounts.same_flag),
    "duration": Comparer("the form of a duration", test=amounts.same_duration),
    "quantity": Comparer("the unit of a quantity", test=amounts.same_quantity),
    "instant": Comparer("the form of an instant", test=amounts.same_instant),
    "version": Comparer("a short version made full", test=amounts.same_version),
    "ip": Comparer("the form of an IP address", test=names.same_ip, probably=names.is_range_of_size),
    "protocol": Comparer("a protocol's name against its number", test=names.same_protocol),
    "port-range": Comparer("the form of a port range", test=names.same_ports),
    "url": Comparer("the form of a URL", test=names.same_url),
    "reference": Comparer("a name against its ID, ARN or link", test=names.same_reference, probably=names.resolves_to),
    "key-material": Comparer("the layout of a key or certificate", test=spelling.same_key_material),
    "base64": Comparer("base64 encoding", test=spelling.same_but_encoded),
    "json": Comparer("JSON form"),
    "yaml": Comparer("YAML form"),
    "xml": Comparer("XML form", probably=lambda remote, wanted, _: documents.same_markup(remote, wanted)),
    "policy": Comparer("policy form"),
    "empty-is-absent": Comparer("an empty member against none"),
}


def named(chosen: Collection[str]) -> list[Comparer]:
    """Return the chosen comparers in the table's order, so that their order in an entry has no effect."""
    return [comparer for name, comparer in COMPARERS.items() if name in chosen]


def formed(text: str, comparers: Iterable[Comparer]) -> str:
    for comparer in comparers:
        text = comparer.form(text) if comparer.form else text
    return text
