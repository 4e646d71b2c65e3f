"""The remedies that several rules offer, fitted to the attribute at hand."""

from msgspec.structs import replace

from store.drift.changes.access import widening
from store.drift.changes.attribute_change import AttributeChange
from store.drift.changes.blanks import is_blank
from store.drift.changes.paths import without_computed
from store.drift.remedies import ProposedRemedy, holds_objects, unworded
from store.values.model import Value, bare, mark
from store.values.paths import render_path
from store.values.text import Text


def write(change: AttributeChange, value: Value, *, condition: str = "", adopts: bool = False) -> ProposedRemedy:
    path = render_path(change.written_path)
    if is_blank(value) and (not isinstance(bare(value), str | list | dict) or holds_objects(change.after)):
        return ProposedRemedy("unset", change.address, path, adopts=adopts, condition=condition)
    value = without_computed(value, change.shape)
    blocks = holds_objects(value) and (change.shape is None or change.shape.takes_blocks)
    note: Text = (f"It is set from var.{change.origin.variables[0]}.",) if change.origin.variables else ()
    if not note and change.origin.exact and change.origin.references:
        source = change.origin.references[0].resource
        note = (f"It is set from {source}: keep that reference, or Terraform no longer orders the two.",)
    return ProposedRemedy(
        "set",
        change.address,
        path,
        mark(value) if change.secret else value,
        blocks=blocks and change.written_path == change.path,
        adopts=adopts,
        condition=condition,
        note=note,
        # The state keeps the written attribute beside the one that is read back, so an edit of it is an update.
        needs_apply=change.written_path != change.path,
    )


def adopt(change: AttributeChange, condition: str) -> ProposedRemedy:
    """Advise writing the value found into the source, unless it grants more access or protects less.

    Then the edit is still there for one who has checked it, but its words are a warning.
    """
    if wider := widening(change):
        reason = f" {wider.entry.why}" if wider.entry else ""
        return warn(change, f"What was found {wider.words}, so do not copy it into the source unchecked.{reason}")
    return write(change, change.before, condition=condition, adopts=True)


def warn(change: AttributeChange, warning: str) -> ProposedRemedy:
    return replace(unworded(write(change, change.before, adopts=True)), widens=True, note=(warning,))


def ignore(change: AttributeChange, *note: str, condition: str = "", prescribed: bool = False) -> ProposedRemedy:
    path = render_path(change.written_path)
    return ProposedRemedy("ignore", change.address, path, condition=condition, note=note, prescribed=prescribed)
