"""One instance of a module: its variables, locals, blocks and the instances that it calls."""

from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path

from store.fix.edits import CannotEditError
from store.fix.layout import Layout
from store.fix.source import InstanceKey, Module, Source
from store.fix.tracing.blocks import Declaration, block_term, instance_scope, instances, setting
from store.fix.tracing.expressions import JSON_PREFIX, Budget, Scope, evaluate, json_document
from store.fix.tracing.terms import Place, Term, TermSet, Text, computed, members, passed
from store.terraform import hcl
from store.values.model import UNKNOWN

_DECLARED = ("resource", "data", "ephemeral", "output", "provider", "module", "variable")


class ModuleInstance:
    """`call` is the block that calls it, and `call_scope` has that block's `each` or `count`."""

    def __init__(self, source: Source, module: Module, call: Declaration = (), call_scope: Scope | None = None) -> None:
        self.source, self.module, self._call, self._call_scope = source, module, call, call_scope
        self.budget: Budget = call_scope.module.budget if call_scope else Budget()
        self.collections: dict[tuple[Path, int], Term | None] = {}
        self._named: dict[tuple[str, str], Term | None] = {}
        self._children: dict[tuple[str, InstanceKey], ModuleInstance | None] = {}
        self._blocks: dict[tuple[tuple[str, ...], InstanceKey], Term] = {}

    @cached_property
    def declarations(self) -> dict[tuple[str, ...], Declaration]:
        """Those of override files follow the block that they change."""
        found: dict[tuple[str, ...], Declaration] = {}
        for file, block in self.source.blocks(self.module.folder, *_DECLARED):
            aliases = (hcl.text(it.value) for it in hcl.attributes(block.body, "alias") if block.type == "provider")
            name = (block.type, *block.labels, *aliases)
            found[name] = (*found.get(name, ()), (self._scope(file), block))
        return found

    def block(self, name: tuple[str, ...], key: InstanceKey) -> Term:
        if (name, key) not in self._blocks:
            declaration = self.declarations[name]
            self._blocks[name, key] = block_term(declaration, instance_scope(declaration, key))
        return self._blocks[name, key]

    def child(self, name: str, key: InstanceKey) -> "ModuleInstance | None":
        if (name, key) not in self._children:
            call = self.declarations["module", name]
            module = self.source.child(self.module, (call[0][0].text.layout.file, call[0][1]), key)
            is_readable = module and module.folder.is_dir() and module.folder not in self._folders()
            found = ModuleInstance(self.source, module, call, instance_scope(call, key)) if module else None
            self._children[name, key] = found if is_readable else None
        return self._children[name, key]

    def uses(self) -> Iterator[Term]:
        """Yield every block that uses values, here and in the modules below, and what decides their instances."""
        for name, declaration in self.declarations.items():
            if name[0] == "variable":
                continue
            keys, decided_by = instances(declaration)
            yield decided_by
            for key in keys:
                child = self.child(name[1], key) if name[0] == "module" and name[1:] else None
                yield from child.uses() if child else [self.block(name, key)]

    def named(self, kind: str, name: str) -> Term | None:
        if kind == "path":
            folder = {"module": self.module.folder, "root": self.source.folder}.get(name)
            return Term(self.source.shown(folder)) if folder else None
        if kind in ("var", "local") and (kind, name) not in self._named:
            # A cycle finds this, and ends.
            self._named[kind, name] = None
            self._named[kind, name] = self._variable(name) if kind == "var" else self._local(name)
        return self._named.get((kind, name))

    def read(self, function: str, arguments: list[Term], place: Place) -> Term:
        origin = arguments[0]
        if function == "jsondecode":
            while origin.inner and not origin.function:
                origin = origin.inner
            document = self._document(origin.place.text) if origin.kind == "file" and origin.place else None
            return passed(document, place) if document else computed(UNKNOWN, place, arguments)
        name = origin.value if isinstance(origin.value, str) else "a file"
        refusal = f"The value comes from {name.removeprefix('./')}, through {function}(). Edit it there."
        file = (self.source.folder / name).resolve() if name.isprintable() else self.source.folder
        if function != "file" or not (file.is_file() and file.is_relative_to(self.source.folder)):
            return Term(UNKNOWN, place, operands=arguments, refusal=refusal)
        text = self._data(file)
        content = Term(self.source.content(file).decode(errors="replace"), Place(text, None), "file", refusal=refusal)
        content.document = partial(self._document, text)
        return passed(content, place, *arguments)

    def _data(self, file: Path) -> Text:
        layout = Layout(file, JSON_PREFIX + self.source.content(file))
        return Text(layout, self.source.owns(file), is_json=True, interpolates=False)

    def _document(self, text: Text) -> Term | None:
        name = ("json", str(text.layout.file))
        if name not in self._named:
            self._named[name] = json_document(Scope(self, text), len(JSON_PREFIX), len(text.layout.content))
        return self._named[name]

    def _folders(self) -> Iterator[Path]:
        module: Module | None = self.module
        while module:
            yield module.folder
            module = module.parent

    def _scope(self, file: Path) -> Scope:
        return Scope(self, Text(Layout(file, self.source.content(file)), owned=not self.module.downloaded))

    @cached_property
    def _locals(self) -> dict[str, tuple[Path, hcl.Syntax]]:
        blocks = self.source.blocks(self.module.folder, "locals")
        written = ((file, it) for file, block in blocks for it in hcl.contents(block.body))
        return {it.name: (file, it.value) for file, it in written if isinstance(it, hcl.Attribute)}

    def _local(self, name: str) -> Term | None:
        if name not in self._locals:
            return None
        file, syntax = self._locals[name]
        return evaluate(syntax, self._scope(file))

    def _variable(self, name: str) -> Term | None:
        declaration = self.declarations.get(("variable", name), ())
        default = setting(declaration, "default")
        if self._call_scope is None:
            term = self._root_variable(name, default)
        elif not (term := setting(self._call, name, self._call_scope)) and default:
            call = self._call_scope.place(self._call[0][1].syntax)
            term = Term(default.value, call, "input", default, name=name)
        types = (hcl.text(it.value) for _, block in declaration for it in hcl.attributes(block.body, "type"))
        if term and isinstance(term.value, list) and any(it.startswith("set") for it in types):
            return Term(TermSet(term.value), None, "passed", term)
        return term

    def _root_variable(self, name: str, default: Term | None) -> Term | None:
        if name in self.source.variables_given:
            return Term(refusal=f"The value comes from var.{name}, which -var or TF_VAR_{name} gives. Change it there.")
        files = [it for it in self.source.variable_files if it.is_file()]
        for file in reversed(files):
            if term := self._assigned(file, name):
                return term
        if default is None:
            return Term(refusal=f"The value comes from var.{name}, which no file sets. Change it where it is given.")
        # Other environments have other files, and would get a new default too.
        named = [
            it for it in files if it.name != "terraform.tfvars" and not it.name.endswith((".auto.tfvars", ".json"))
        ]
        if named:
            return Term(default.value, Place(self._scope(named[-1]).text, None), "input", default, name=name)
        return default

    def _assigned(self, file: Path, name: str) -> Term | None:
        if file.suffix != ".json":
            written = hcl.attributes(self.source.body(file), name)
            return evaluate(written[0].value, self._scope(file)) if written else None
        document = self._document(self._data(file))
        if document is None:
            raise CannotEditError(f"{self.source.shown(file)} cannot be read as JSON.")
        return members(document).get(name)
