"""Carries a change back along a value's terms, to the furthest place that nothing else depends on."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from store.drift.equivalence.documents import read_json
from store.fix.edits import CannotEditError, Edit
from store.fix.rewriting import strings
from store.fix.rewriting.changes import Change, at_path, result, split
from store.fix.rewriting.encodings import decoded
from store.fix.rewriting.items import edit_body, edit_items, overwrite, style_at
from store.fix.rewriting.rendering import around
from store.fix.rewriting.ways import SHARED, OutOfReachError, Permission, Rewrite, first_of
from store.fix.tracing.expressions import JSON_PREFIX
from store.fix.tracing.functions import ENCODINGS, RESPELLINGS
from store.fix.tracing.templates import read_template, string_syntax
from store.fix.tracing.terms import Place, Step, Term, as_text, members, plain
from store.terraform import hcl
from store.values.equality import same
from store.values.model import ABSENT, UNKNOWN, Value

MAX_STEPS = 20_000
_NOW_CONSTANT = "A constant replaces an expression, so the value no longer follows or waits for what that referred to."


@dataclass
class Rewriter:
    """This rewrites the value of one attribute, which is among `own`. With `exact`, text and order count too."""

    permission: Permission
    own: list[Term]
    exact: bool
    steps: int = 0

    def rewrite(self, term: Term, change: Change, *, wrap: bool = True) -> Rewrite:
        """Without `wrap`, a collection is edited only where it is written out."""
        self.steps += 1
        if self.steps > MAX_STEPS:
            raise OutOfReachError(f"The value takes more than {MAX_STEPS:,} steps to follow.")
        change = split(change, term, keep_order=self.exact)
        if not change.has_parts and term.value is not UNKNOWN and same(plain(term), change.wanted):
            return Rewrite()
        return first_of(self._ways(term, change, wrap=wrap))

    def _ways(self, term: Term, change: Change, *, wrap: bool) -> Iterator[Callable[[], Rewrite]]:
        place, source = term.place, change.taken_from and change.taken_from.place
        if place and place.syntax and source and source.syntax and place.syntax.parent == source.syntax.parent:
            yield partial(self._write, term, [source.written])
        if term.preferred and change.wanted is not ABSENT:
            yield partial(self.rewrite, term.preferred, replace(change, was=UNKNOWN), wrap=False)
        if term.kind == "input":
            yield partial(self._input, term, change)
        if term.inner and change.wanted is not ABSENT:
            yield partial(self._through, term, term.inner, change, wrap=wrap)
        if term.within:
            yield partial(self.rewrite, term.within[0], at_path([term.within[1]], change), wrap=False)
        if term.document and not self.exact:
            yield partial(self._document, term, change)
        if term.kind == "template" and isinstance(change.wanted, str):
            yield partial(self._string, term, change, change.wanted)
        if term.kind == "file" and isinstance(change.wanted, str):
            yield partial(self._file, term, change.wanted)
        if change.has_parts and term.kind == "joined":
            yield partial(self._merge if term.function == "merge" else self._concat, term, change, wrap=wrap)
        elif change.has_parts and isinstance(term.value, dict | list) and not term.inner:
            yield partial(self._collection, term, change)
        if term.refusal and not term.inner and term.kind != "file" and not change.only_adds_keys:
            raise OutOfReachError(term.refusal)
        if term.kind not in ("input", "file") and place and change.wanted is not ABSENT:
            if change.members and not isinstance(next(iter(change.members)), int) and term.value is not None:
                yield from [partial(self._wrap, term, change)] if wrap and not term.missing else []
            elif wrap or term.kind == "written":
                yield partial(self._replace, term, change)

    def _place(self, term: Term, steps: list[Step] | None = None) -> Place:
        if not (term.place and self.permission(term, steps, self.own, False)):
            raise CannotEditError(SHARED)
        return term.place

    def _instance(self, term: Term, steps: list[Step] | None = None) -> tuple[Place, str]:
        """Return the place, and the condition that keeps an edit there from other instances if it needs one."""
        with suppress(CannotEditError):
            return self._place(term, steps), ""
        if term.place and term.place.condition and self.permission(term, steps, self.own, True):
            return term.place, term.place.condition
        return self._place(term, steps), ""

    def _through(self, term: Term, inner: Term, change: Change, *, wrap: bool) -> Rewrite:
        wanted, function = change.wanted, term.function
        if function in RESPELLINGS:
            if not isinstance(wanted, str) or RESPELLINGS[function](wanted) != wanted:
                raise CannotEditError(f"{function}() cannot give that value.")
            # What the function takes off the end stays, so that a heredoc stays one.
            was, text = change.was, inner.value if isinstance(inner.value, str) else "\n" * (inner.kind == "template")
            ending = text[len(text.rstrip()) :] if function in ("trimspace", "chomp") else ""
            change = Change(was + ending if isinstance(was, str) else was, wanted + ending)
        elif function in ENCODINGS:
            change = Change(decoded(function, change.was), decoded(function, wanted))
            if change.wanted is UNKNOWN or same(change.was, change.wanted) or (self.exact and inner.kind == "written"):
                raise CannotEditError(f"{function}() cannot give that text.")
        found = self.rewrite(inner, change, wrap=wrap)
        if function and not found.edits:
            raise CannotEditError(f"{function}() cannot give that value.")
        return found

    def _input(self, term: Term, change: Change) -> Rewrite:
        place, condition = self._instance(term)
        style = style_at(place)
        lines = style.value(result(change, plain(term)))
        if condition:
            lines = around(f"{condition} ? ", lines, f" : {replace(style, is_inline=True).value(plain(term))[0]}")
        return Rewrite(edit_body(place, [], [(None, around(f"{term.name} = ", lines))]), [place])

    def _document(self, term: Term, change: Change) -> Rewrite:
        self._place(term)
        document, wanted = term.document and term.document(), decoded("jsonencode", change.wanted)
        if document and wanted is not UNKNOWN:
            inner = split(Change(decoded("jsonencode", change.was), wanted), document, keep_order=False)
            if inner.has_parts:
                return self._collection(document, inner)
        raise CannotEditError("The document differs only in its layout.")

    def _file(self, term: Term, wanted: str) -> Rewrite:
        place = self._place(term)
        return Rewrite([Edit(place.text.layout.file, len(JSON_PREFIX), place.span[1], wanted.encode())], [place])

    def _string(self, term: Term, change: Change, wanted: str) -> Rewrite:
        template = term.place and term.place.syntax and read_template(term.place.text, string_syntax(term.place.syntax))
        if not template:
            raise CannotEditError("The template has directives.")
        holes = strings.filled_holes(template, term, change.was)
        if changed := strings.only_hole_changed(template, holes, wanted):
            with suppress(CannotEditError):
                return self.rewrite(term.operands[changed[0]], Change(holes[changed[0]], changed[1]))
        place, condition = self._instance(term)
        edit, dropped = strings.rewrite_string(place, template, holes, wanted, quoted=bool(condition))
        if refusal := next(filter(None, (term.operands[it].refusal for it in dropped)), ""):
            raise OutOfReachError(refusal)
        notes = [_NOW_CONSTANT] if dropped else []
        if condition:
            return self._write(term, [edit.replacement.decode()]) + Rewrite(notes=notes)
        return Rewrite([edit], [place], notes)

    def _collection(self, term: Term, change: Change) -> Rewrite:
        present, found = members(term), Rewrite()
        removed = [step for step in change.removed if step in present]
        new = {step: it for step, it in change.members.items() if step not in present and it.wanted is not ABSENT}
        for step, it in change.members.items():
            if step in present and step not in removed:
                found += self.rewrite(present[step], it)
        if not (removed or new or change.added):
            return found
        is_list = isinstance(term.value, list)
        place = self._place(term, [*removed, *new])
        if term.kind != "written" or not place.syntax or any(isinstance(step, int) != is_list for step in new):
            raise CannotEditError("The collection is computed, so it has no place for another member.")
        items = hcl.tuple_items(place.syntax) or [it.syntax for it in hcl.object_members(place.syntax) or ()]
        if len(removed) == len(items):
            return Rewrite([overwrite(place, style_at(place).value(result(change, plain(term))))], [place])
        style, quoted = style_at(place, items), all(hcl.text(it).startswith('"') for it in items)
        added = [(after, style.value(value)) for after, value in change.added]
        for step, it in new.items():
            value = result(it, ABSENT)
            added.append((len(items), style.value(value) if is_list else style.member(str(step), value, quoted=quoted)))
        indices = [at for at, step in enumerate(present) if step in removed]
        return found + Rewrite(edit_items(place.text.layout, items, indices, added), [place])

    def _concat(self, term: Term, change: Change, *, wrap: bool) -> Rewrite:
        if not isinstance(term.value, list):
            raise CannotEditError("The lists that are joined are not known.")
        found, start = Rewrite(), 0
        for operand in term.operands:
            inside = range(start, start + len(members(operand)))
            part = Change(
                members={at - start: change.members[at] for at in inside if at in change.members},
                added=[
                    (at - start, it)
                    for at, it in change.added
                    if at in inside or (at < 0 and operand is term.operands[0])
                ],
            )
            found += self.rewrite(operand, part, wrap=False) if part.has_parts else Rewrite()
            start = inside.stop
        return found

    def _merge(self, term: Term, change: Change, *, wrap: bool) -> Rewrite:
        """A key is edited in the last argument that has it, or else in one that overrides that."""
        holders = {step: [at for at, it in enumerate(term.operands) if step in members(it)] for step in change.members}
        shares: dict[int, dict[Step, Change]] = {}
        left: dict[Step, Change] = {}
        for step, member in change.members.items():
            last = max(holders[step], default=0)
            later = range(len(term.operands) - 1, last - 1, -1)
            choices = [*holders[step][-1:], *later]
            if member.wanted is ABSENT:
                chosen = (
                    holders[step] if all(self._can(term.operands[at], step, member) for at in holders[step]) else []
                )
            else:
                if step in members(term) and member.has_parts:
                    # Another argument would replace the member whole.
                    member = replace(member, wanted=result(member, plain(members(term)[step])))
                chosen = next(([at] for at in choices if self._can(term.operands[at], step, member)), [])
            for at in chosen:
                shares.setdefault(at, {})[step] = member
            left |= {} if chosen else {step: member}
        if left:
            if wrap and not Change(members=left).removed:
                return first_of(self._overrides(term, shares, left))
            raise CannotEditError("No argument of merge() can be edited without changing something else.")
        return self._shared_out(term, shares)

    def _can(self, operand: Term, step: Step, change: Change) -> bool:
        try:
            self.rewrite(operand, at_path([step], change), wrap=False)
        except OutOfReachError:
            raise
        except CannotEditError:
            return False
        return True

    def _shared_out(self, term: Term, shares: dict[int, dict[Step, Change]], wrapped: int = -1) -> Rewrite:
        parts = (self.rewrite(term.operands[at], Change(members=it), wrap=at == wrapped) for at, it in shares.items())
        return sum(parts, Rewrite())

    def _overrides(
        self, term: Term, shares: dict[int, dict[Step, Change]], left: dict[Step, Change]
    ) -> Iterator[Callable[[], Rewrite]]:
        yield lambda: self._shared_out(term, shares) + self._argument(term, Change(members=left))
        for at in reversed(range(len(term.operands))):
            yield partial(self._shared_out, term, shares | {at: shares.get(at, {}) | left}, at)
            if left.keys() & members(term.operands[at]).keys():
                return

    def _argument(self, term: Term, change: Change) -> Rewrite:
        place, condition = self._instance(term, list(change.members))
        call = place.syntax.children[0] if place.syntax else None
        listed = hcl.children(call, "function_arguments") if call else []
        if not listed or hcl.children(listed[0], "ellipsis"):
            return self._wrap(term, change)
        items = hcl.children(listed[0], "expression")
        lines = _only_if(condition, style_at(place, items).value(_overriding(term, change)))
        return Rewrite(edit_items(place.text.layout, items, [], [(len(items), lines)]), [place], _only(condition))

    def _wrap(self, term: Term, change: Change) -> Rewrite:
        place, condition = self._instance(term, list(change.members))
        if place.text.is_json or (place.syntax and place.text.layout.file.suffix == ".tfvars"):
            raise CannotEditError("A function cannot be called here.")
        style, before, after = replace(style_at(place), is_inline=True), "", ""
        if change.removed:
            tests = " && ".join(f"key != {style.string(str(it))}" for it in change.removed)
            before = "{ for key, value in "
            after = f" : key => value if {f'!({condition}) || ' * bool(condition)}{tests} }}"
        if overriding := _overriding(term, change):
            before, after = f"merge({before}", f"{after}, {_only_if(condition, style.value(overriding))[0]})"
        layout = place.text.layout
        edits = [layout.insert(place.span[0], before.encode()), layout.insert(place.span[1], after.encode())]
        return Rewrite(edits, [place], _only(condition))

    def _replace(self, term: Term, change: Change) -> Rewrite:
        value = result(change, plain(term))
        if isinstance(value, str) and term.kind == "written" and term.place and not term.place.text.is_json:
            # The attribute makes a string of the number or the bool that is written, so it stays one.
            value = _as_written(term, change.was, value)
        place = self._instance(term)[0]
        notes = [] if _is_constant(term) else [_NOW_CONSTANT]
        return self._write(term, style_at(place).value(value)) + Rewrite(notes=notes)

    def _write(self, term: Term, lines: list[str]) -> Rewrite:
        place, condition = self._instance(term)
        if not condition:
            return Rewrite([overwrite(place, lines)], [place])
        edit = overwrite(place, around(f"{condition} ? ", lines, " : "))
        return Rewrite([replace(edit, end=edit.start)], [place], _only(condition))


def _overriding(term: Term, change: Change) -> dict[str, Value]:
    known = members(term)
    current = {step: plain(known[step]) if step in known else ABSENT if known else UNKNOWN for step in change.members}
    return {str(step): result(it, current[step]) for step, it in change.members.items() if it.wanted is not ABSENT}


def _only_if(condition: str, lines: list[str]) -> list[str]:
    return around(f"{condition} ? ", lines, " : {}") if condition else lines


def _only(condition: str) -> list[str]:
    return ["The other instances keep their value."] if condition else []


def _is_constant(term: Term) -> bool:
    is_written = term.kind == "written" or (term.kind == "template" and not term.operands)
    return is_written and all(map(_is_constant, members(term).values()))


def _as_written(term: Term, was: Value, wanted: str) -> Value:
    scalar = read_json(f"[{wanted}]")
    if isinstance(was, str) and isinstance(scalar, list) and len(scalar) == 1 and as_text(scalar[0]) == wanted:
        return scalar[0] if type(scalar[0]) is type(term.value) else wanted
    return wanted
