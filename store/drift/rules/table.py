"""The rules, in the order in which they are tried. The first that finds its evidence names the cause.

What the configuration now asks for comes first, then what a provider's file knows, then what the history shows. Each
rule that guesses steps aside where the history speaks: none takes a value that has read back for the service's doing.
"""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from store.drift.changes.attribute_change import AttributeChange
from store.drift.rules import (
    documented,
    elsewhere,
    normalization,
    outside,
    ownership,
    provider,
    remote,
    removals,
    upstream,
    whole,
)
from store.drift.rules.conclusion import Conclusion

Rule = tuple[str, Callable[[AttributeChange], Conclusion | None]]

ATTRIBUTE: Sequence[Rule] = (
    ("unrecorded-apply", elsewhere.changed_elsewhere),
    ("unknown-input", upstream.unknown_value),
    ("computed-in-set", provider.set_with_computed),
    ("moved-input", upstream.moved_value),
    ("respelt", normalization.respelt),
    ("alias-in-state", normalization.alias_in_state),
    ("documented-attachment", ownership.documented_attachment),
    ("documented-conflict", ownership.documented_conflict),
    ("same-object", ownership.same_object),
    ("just-parted", removals.parted),
    ("undone-by-owner", removals.undone),
    ("queued", documented.queued),
    ("documented-unreadable", documented.unreadable),
    ("documented-default", documented.documented_default),
    ("documented-limit", documented.documented_limit),
    ("moves-by-itself", documented.moves_by_itself),
    ("shared-part", ownership.shared_part),
    ("same-target", ownership.same_target),
    ("masked", remote.masked),
    ("did-not-stick", remote.did_not_stick),
    ("added-access", remote.added_access),
    ("filled-in", remote.filled_in),
    ("read-back-empty", remote.read_back_empty),
    ("altered", remote.altered),
    ("undecided", remote.undecided),
    ("changed-since-read", outside.changed_outside),
    ("moved-version", upstream.moved_version),
    ("no-evidence", whole.unexplained_attribute),
)
OUTPUT: Sequence[Rule] = (
    ("unknown-input", upstream.unknown_value),
    ("moved-input", upstream.moved_value),
    ("no-evidence", whole.unexplained_attribute),
)
# The refresh did not find the object.
MISSING: Sequence[Rule] = (
    ("documented-conflict", ownership.documented_conflict),
    ("undone-by-owner", removals.undone),
    ("renewal", whole.renewal),
    ("went-with-parent", outside.went_with_parent),
    ("never-found", outside.never_found),
    ("gone-since-read", outside.deleted_outside),
)
# Only values that the provider computes go unknown.
COMPUTED: Sequence[Rule] = (
    ("unknown-input", upstream.hidden_knock_on),
    ("renewal", whole.renewal),
    ("only-computed-differs", provider.phantom_change),
)
# No attribute calls for the work.
RESOURCE: Sequence[Rule] = (
    ("unrecorded-apply", elsewhere.made_or_removed_elsewhere),
    ("waits-for-upstream", whole.waiting),
    ("unknown-argument", whole.volatile_read),
    ("moved-repetition", whole.repetition_moved),
    ("renewal", whole.forced_renewal),
    ("gone-since-read", whole.presumed_deleted),
    ("lost-from-state", whole.lost_from_state),
    ("no-evidence", whole.unexplained_resource),
)
EQUAL: Sequence[Rule] = (("nothing-differs", provider.nothing_differs),)


def conclude(rules: Sequence[Rule], change: AttributeChange) -> Conclusion:
    """Return the conclusion of the first rule that has one. The last rule of each table always concludes."""
    return next(replace(found, rule=name) for name, rule in rules if (found := rule(change)))
