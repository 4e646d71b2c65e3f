"""The user's configuration as files and blocks that can be edited, found by a resource's address."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from store.errors import UnreadableError
from store.fix.edits import CannotEditError
from store.pipeline.source import files
from store.terraform import hcl
from store.values.paths import Key, parse_path, step_name

InstanceKey = str | int | None


@dataclass(frozen=True)
class Module:
    """One instance of a module. The root has no `parent`, and the others have the block that calls them."""

    folder: Path
    downloaded: bool = False
    parent: "Module | None" = None
    call: tuple[Path, hcl.Block] | None = None
    key: InstanceKey = None
    # The names of the calls from the root, as `init` records them: `network.subnets`.
    name: str = ""

    @property
    def address(self) -> str:
        return ".".join(f"module.{name}" for name in self.name.split("."))


@dataclass(frozen=True)
class Resource:
    module: Module
    file: Path
    block: hcl.Block
    key: InstanceKey


class Source:
    """`variable_files` are in rising precedence, and `variables_given` are the names set by -var or TF_VAR_."""

    def __init__(
        self, folder: Path, variable_files: Sequence[Path], variables_given: Collection[str], data_dir: Path
    ) -> None:
        self.folder = folder.resolve()
        self.variable_files = [(self.folder / file).resolve() for file in variable_files]
        self.variables_given = variables_given
        self._downloads = (self.folder / data_dir / "modules").resolve()
        installed = files.installed_modules(self.folder, str(data_dir))
        self._installed = {name: place.resolve() for name, place in installed.items()}
        self._contents: dict[Path, bytes] = {}
        self._bodies: dict[Path, hcl.Syntax | None] = {}
        self._files: dict[Path, list[Path]] = {}

    def block(self, address: str) -> tuple[Path, hcl.Block]:
        """Return the block that declares the resource, if it is the user's to edit."""
        resource = self.resource(address)
        if resource.module.downloaded:
            raise self.downloaded_error(resource.module, sorted(_inputs(resource.block)))
        return resource.file, resource.block

    def module_folder(self, address: str) -> Path:
        return self._module(address)[0].folder

    def folders(self) -> list[Path]:
        """Return the root's folder, and those of the local modules that it calls, however indirectly."""
        return list(dict.fromkeys(module.folder for module in self.local_modules()))

    def local_modules(self) -> list[Module]:
        modules = [Module(self.folder)]
        for module in modules:
            for call in self.blocks(module.folder, "module"):
                child = self.child(module, call, None)
                if child and not child.downloaded and child.folder not in _callers(module):
                    modules.append(child)
        # A call in a JSON file is known only from what `init` recorded.
        names = {module.name for module in modules}
        others = ((name, place) for name, place in self._installed.items() if name not in names)
        return modules + [Module(place, name=name) for name, place in others if self.owns(place)]

    def resource(self, address: str) -> Resource:
        module, names, key = self._module(address)
        kind, labels = (names[0], names[1:]) if len(names) == 3 or names[:1] == ["provider"] else ("resource", names)
        return Resource(module, *self._declaration(module, kind, labels), key)

    def owns(self, path: Path) -> bool:
        return not path.is_relative_to(self._downloads)

    def content(self, file: Path) -> bytes:
        if file not in self._contents:
            try:
                if not file.is_file() or file.stat().st_size > files.MAX_FILE_BYTES:
                    raise CannotEditError(f"{self.shown(file)} is not a file of at most {files.MAX_FILE_BYTES} bytes.")
                self._contents[file] = file.read_bytes()
            except OSError as error:
                raise CannotEditError(f"{self.shown(file)} cannot be read: {error.strerror}.") from error
        return self._contents[file]

    def body(self, file: Path) -> hcl.Syntax | None:
        if file not in self._bodies:
            try:
                self._bodies[file] = hcl.parse(self.content(file))
            except UnreadableError as error:
                raise CannotEditError(f"{self.shown(file)} cannot be edited: {error}.") from error
        return self._bodies[file]

    def files(self, folder: Path) -> list[Path]:
        """Return a module's files in the order in which they are read, which puts override files last."""
        if folder not in self._files:
            names = set(files.configuration_files(folder))
            read = (name for name in names if not files.is_shadowed(name, names))
            self._files[folder] = [folder / name for name in sorted(read, key=lambda it: (files.is_override(it), it))]
        return self._files[folder]

    def blocks(self, folder: Path, *types: str) -> Iterator[tuple[Path, hcl.Block]]:
        """Yield a module's top-level blocks. A file that cannot be parsed matters only if something is missed."""
        for file in self.files(folder):
            if file.suffix != ".json":
                try:
                    yield from ((file.resolve(), block) for block in hcl.blocks(self.body(file.resolve()), *types))
                except CannotEditError:
                    continue

    def shown(self, file: Path) -> str:
        return (file.relative_to(self.folder) if file.is_relative_to(self.folder) else file).as_posix()

    def downloaded_error(self, module: Module, inputs: Sequence[str]) -> CannotEditError:
        while module.parent and module.parent.downloaded:
            # These inputs are an inner module's, which the user's call does not have.
            module, inputs = module.parent, ()
        place = f" at {self.shown(module.call[0])}:{hcl.line(module.call[1].syntax)}" if module.call else ""
        named = f"its input {' or '.join(inputs)}" if 0 < len(inputs) <= 5 else "its inputs"
        return CannotEditError(
            f"The resource is in a downloaded module, which is never edited. Look at the call {module.address}{place} "
            f"and {named}, or ask the module's authors."
        )

    def _module(self, address: str) -> tuple[Module, list[str], InstanceKey]:
        """Return the address's module, the names that follow it, and the instance's key."""
        parts: list[tuple[str, InstanceKey]] = []
        for step in parse_path(address):
            if isinstance(step, Key | int) and parts:
                parts[-1] = (parts[-1][0], step_name(step))
            else:
                parts.append((str(step), None))
        module = Module(self.folder)
        while len(parts) > 1 and parts[0][0] == "module":
            (name, key), parts = parts[1], parts[2:]
            child = self.child(module, self._declaration(module, "module", [name]), key)
            if child is None:
                raise CannotEditError(f"module.{name} is not installed. Run `init` first.")
            module = child
        return module, [name for name, _ in parts], parts[-1][1] if parts else None

    def child(self, parent: Module, call: tuple[Path, hcl.Block], key: InstanceKey) -> Module | None:
        name = ".".join(filter(None, (parent.name, *call[1].labels)))
        origin = "".join(hcl.unquoted(it.value) for it in hcl.attributes(call[1].body, "source"))
        is_local = origin.startswith(("./", "../"))
        folder = (parent.folder / origin).resolve() if is_local else self._installed.get(name)
        if folder is None:
            return None
        return Module(folder, parent.downloaded or not is_local, parent, call, key, name)

    def _declaration(self, module: Module, kind: str, labels: list[str]) -> tuple[Path, hcl.Block]:
        found = [it for it in self.blocks(module.folder, kind) if it[1].labels == labels]
        if kind == "provider" and len(found) > 1:
            raise CannotEditError(f"The provider {labels[0]} has several blocks. Edit the one that the resource uses.")
        if found:
            return found[0]
        name = ".".join(labels if kind == "resource" else [kind, *labels])
        for file in self.files(module.folder):
            if file.suffix != ".json":
                self.body(file)
            elif all(f'"{label}"'.encode() in self.content(file) for label in labels):
                raise CannotEditError(f"{name} is in {self.shown(file)}, and the JSON syntax is not edited.")
        raise CannotEditError(f"{name} is not declared in {self.shown(module.folder)}/.")


def _callers(module: Module | None) -> Iterator[Path]:
    while module:
        yield module.folder
        module = module.parent


def _inputs(block: hcl.Block) -> set[str]:
    return set(re.findall(r"\bvar\.([\w-]+)", hcl.text(block.syntax)))
