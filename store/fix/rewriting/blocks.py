"""Carries a change into a block: its attributes are rewritten, and what is not written is added."""

from dataclasses import dataclass, replace

from store.drift.changes.blanks import is_blank
from store.fix.edits import CannotEditError
from store.fix.rewriting.changes import Change, at_path, result, split
from store.fix.rewriting.items import edit_body, overwrite, style_at
from store.fix.rewriting.rendering import around, blocks_of
from store.fix.rewriting.rewriter import Rewriter
from store.fix.rewriting.ways import Permission, Rewrite
from store.fix.tracing.terms import Place, Step, Term, members
from store.terraform import hcl
from store.values.model import ABSENT, Value

Addition = tuple[hcl.Syntax | None, list[str]]


@dataclass
class BlockRewriter:
    permission: Permission
    exact: bool

    def rewrite(self, block: Term, change: Change) -> Rewrite:
        change, present = split(change, block, keep_order=self.exact), members(block)
        found, removed, added = Rewrite(), list[hcl.Syntax](), list[Addition]()
        for name, member in change.members.items():
            term = present.get(name)
            if term is None:
                added += [] if member.wanted is ABSENT else self._new(block, str(name), None, member)
            elif term.kind == "blocks":
                found += self._nested(block, str(name), term, member, removed, added)
            elif member.wanted is not ABSENT:
                found += self._values([term]).rewrite(term, member)
            elif (syntax := self._removable(block, term)) is not None:
                removed.append(syntax)
            else:
                found += self._values([term]).rewrite(term, replace(member, wanted=None))
        if block.place and (removed or added):
            found += Rewrite(edit_body(block.place, removed, added), [block.place])
        return found

    def _values(self, own: list[Term]) -> Rewriter:
        return Rewriter(self.permission, own, self.exact)

    def _removable(self, block: Term, term: Term) -> hcl.Syntax | None:
        """Return the attribute or nested block, if it is in this block's own text and no other instance has it."""
        syntax = term.syntax
        if not (syntax and block.place and self.permission(block, None, [block], False)):
            return None
        item = syntax if term.kind == "block" else syntax.parent
        return item if item and item.parent and item.parent.parent == block.place.syntax else None

    def _new(self, block: Term, name: str, after: hcl.Syntax | None, change: Change) -> list[Addition]:
        place, condition = self._open(block)
        style, value = style_at(place), result(change, ABSENT)
        blocks = blocks_of(name, value) if change.as_blocks or name == "timeouts" else []
        if not condition:
            return [(after, style.argument(name, value, as_blocks=bool(blocks)))]
        if not blocks:
            return [(after, around(f"{name} = {condition} ? ", style.value(value), " : null"))]
        turns = f"for_each = {condition} ? [1] : []"
        return [(after, style.nested(f'dynamic "{name}"', [turns, *style.block("content", it)])) for it in blocks]

    def _open(self, block: Term) -> tuple[Place, str]:
        if block.place and self.permission(block, None, [block], False):
            return block.place, ""
        if block.place and block.place.condition and self.permission(block, None, [block], True):
            return block.place, block.place.condition
        raise CannotEditError("The block is shared with other instances, which an addition would change too.")

    def _nested(
        self, parent: Term, name: str, term: Term, change: Change, removed: list[hcl.Syntax], added: list[Addition]
    ) -> Rewrite:
        blocks, found = members(term), Rewrite()
        if any(it.generated and it.generated[1] == "" for it in blocks.values()):
            raise CannotEditError(
                f'What `dynamic "{name}"` loops over is not known from the source. Edit that by hand.'
            )
        if isinstance(change.wanted, dict) or any(isinstance(step, str) for step in change.members):
            # A block that the schema allows only once has no index.
            change = at_path([0], change)
        elif not change.members and is_blank(change.wanted):
            change = Change(members={at: Change(wanted=ABSENT) for at in blocks})
        change = split(change, term, keep_order=self.exact)
        generated: dict[Term, list[Step]] = {}
        new: list[tuple[int, Value]] = list(change.added)
        for at, member in change.members.items():
            block = blocks.get(at)
            if block is None:
                if at != len(blocks):
                    raise CannotEditError(f"The source has {len(blocks)} {name} blocks, and the path names another.")
                new += [] if member.wanted is ABSENT else [(len(blocks) - 1, result(member, ABSENT))]
            elif member.wanted is not ABSENT:
                found += self._swapped(parent, block, member) or self.rewrite(block, member)
            elif block.generated:
                generated.setdefault(block.generated[0], []).append(block.generated[1])
            elif (syntax := self._removable(parent, block)) is not None:
                removed.append(syntax)
            else:
                raise CannotEditError(f"The {name} block is shared with other instances, which would lose it too.")
        for collection, gone in generated.items():
            made = (it for it in blocks.values() if it.generated and it.generated[0] is collection)
            own = [it for block in made for it in _terms(block)]
            removals = Change(members={step: Change(wanted=ABSENT) for step in gone})
            found += self._values(own).rewrite(collection, removals, wrap=False)
        for after, value in new:
            staying = [it for at, it in blocks.items() if at not in change.removed]
            earlier = [it for at, it in blocks.items() if it in staying and int(at) <= after]
            anchor = _outermost(earlier[-1]) if earlier else _before(_outermost(staying[0])) if staying else None
            added += self._new(parent, name, anchor, Change(wanted=[value]))
        return found

    def _swapped(self, parent: Term, block: Term, change: Change) -> Rewrite | None:
        other = change.taken_from
        if other and other.place and block.place and self._removable(parent, block) and self._removable(parent, other):
            return Rewrite([overwrite(block.place, [other.place.written])], [block.place])
        return None


def _outermost(block: Term) -> hcl.Syntax | None:
    syntax = block.syntax
    return syntax.parent.parent if block.generated and syntax and syntax.parent else syntax


def _before(item: hcl.Syntax | None) -> hcl.Syntax | None:
    """Return what a new block has to follow to come before this one: an item, or else the opening brace."""
    earlier = item and item.prev_named_sibling
    while earlier and earlier.type == "comment":
        earlier = earlier.prev_named_sibling
    parent = item and item.parent and item.parent.parent
    return earlier or (hcl.children(parent, "block_start")[0] if parent else None)


def _terms(term: Term) -> list[Term]:
    if term.kind not in ("block", "blocks"):
        return [term]
    return [term, *term.operands, *(it for member in members(term).values() for it in _terms(member))]
