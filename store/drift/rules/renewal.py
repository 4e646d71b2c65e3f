"""A replacement that no difference calls for: the provider asks for it, as when a certificate is due."""

from store.drift.changes.attribute_change import AttributeChange
from store.drift.equivalence.traits import guessed, words
from store.drift.providers.entries import AttributeEntry
from store.drift.providers.patterns import names_of
from store.drift.remedies import say
from store.drift.rules.conclusion import Conclusion
from store.values.paths import render_path

_RENEWAL = guessed("renewal")
_BY_NAME = "it rests on that attribute's name. The provider's documentation would settle it."


def renewal(change: AttributeChange) -> Conclusion | None:
    """Explain a replacement that the provider asks for with no difference behind it, as when a certificate is due."""
    paths = [path for path in change.entry.change.replace_paths if path]
    entries = (change.facts.first("renews", names_of(path)) for path in (*paths, ()))
    entry = next(filter(None, entries), None)
    looks_due = any(not _RENEWAL.isdisjoint(words(name)) for path in paths for name in names_of(path))
    if entry is None and not looks_due:
        return None
    how = f"replaces it through {render_path(paths[0])}" if paths else "reports it as gone"
    return _due(change, how, entry)


def _due(change: AttributeChange, how: str, entry: AttributeEntry | None) -> Conclusion:
    write, doubt = change.write, "" if entry else _BY_NAME
    # An observed apply that makes the same object again leaves no trace in the state.
    earlier = change.earlier
    if (write and write.fresh) or (earlier and earlier.open and earlier.cause == "volatile-value"):
        text = f"{change.address} is due for renewal as soon as it is made: the provider {how} on every plan."
        longer = say("manual", "Make its life longer than its renewal period, and let that life begin now.")
        return Conclusion("volatile-value", (text,), [longer], False, doubt, entry)
    text = f"The time has come to renew {change.address}: the provider {how}."
    return Conclusion("input-changed", (text,), [say("apply", "Apply to renew it.")], True, doubt, entry)
