"""What the source says and a plan's JSON omits: names, references, calls and lines. It holds no literal value."""

from collections.abc import Iterator
from typing import Annotated, Self

from msgspec import Meta, Struct

from store.terraform.addresses import without_keys
from store.values.paths import Path, parse_path, step_name

MAX_NAME = 1000
Name = Annotated[str, Meta(max_length=MAX_NAME, pattern=r"^[^\x00-\x1f\x7f-\x9f]*\Z")]
Line = Annotated[int, Meta(ge=0, le=2**31)]
# The names of the module calls that lead to a module. The root's is empty.
ModulePath = tuple[str, ...]
# The folder of a module that `init` downloaded begins with this, wherever the data folder really is.
DOWNLOADS = ".terraform/modules/"


class _Facts(Struct, omit_defaults=True, forbid_unknown_fields=True):
    pass


class Node(_Facts):
    """An expression or a block. Its own references and calls bear on all of its members."""

    line: Line = 0
    # Without keys and indexes, which are literals: `aws_subnet.private.id`.
    references: list[Name] = []
    calls: dict[Name, Line] = {}
    members: dict[Name, "Node"] = {}
    dynamic: bool = False
    # Part of it could not be read, so it may refer to more.
    partial: bool = False
    # Of a declaration, and of an argument that an override file sets.
    file: Name = ""
    # `ignore_changes` as rendered paths. `all` is the empty path.
    ignored: list[Name] = []

    def absorb(self, other: Self) -> None:
        self.references = sorted({*self.references, *other.references})
        self.calls = other.calls | self.calls
        self.dynamic |= other.dynamic
        self.partial |= other.partial
        for name, member in other.members.items():
            self.add(name, member)

    def add(self, name: str, member: "Node") -> None:
        """Blocks of one name count together."""
        if name in self.members:
            self.members[name].absorb(member)
        else:
            self.members[name] = member

    def along(self, path: Path) -> list["Node"]:
        """Itself and its members on the way to a path, as far as they go."""
        nodes: list[Node] = [self]
        for name in _names(path):
            if name not in nodes[-1].members:
                break
            nodes.append(nodes[-1].members[name])
        return nodes

    def location(self, path: Path) -> str:
        """`file:line` of an attribute, or of the nearest thing around it that is written."""
        nodes = self.along(path)
        return f"{next((it.file for it in reversed(nodes) if it.file), '')}:{nodes[-1].line}"

    @property
    def enabled(self) -> "Node | None":
        """OpenTofu's `lifecycle { enabled }`. It stays in its block, for many resources have an argument so named."""
        return self.members.get("lifecycle", Node()).members.get("enabled")

    def bearing_on(self, path: Path) -> Iterator[tuple[str, "Node"]]:
        """The nodes that the value at a path is made from, each with its file."""
        nodes, file = self.along(path), ""
        for node in nodes:
            file = node.file or file
            yield file, node
        inside = [(file, it) for it in nodes[-1].members.values()] if len(nodes) > len(_names(path)) else []
        for around, node in inside:
            yield node.file or around, node
            inside += [(node.file or around, it) for it in node.members.values()]


class SourceFacts(_Facts):
    # The folder of each module, by its key in `modules.json`: "", "network", "network.subnets".
    modules: dict[Name, Name]
    # Each folder's declarations: `aws_vpc.main`, `data.aws_ami.base`, `module.network`, `local.tags`, `output.id`.
    folders: dict[Name, dict[Name, Node]]
    # The files that could not be parsed, or were past a limit.
    unread: list[Name] = []

    def declaration(self, module: ModulePath, name: str) -> Node | None:
        folder = self.modules.get(".".join(module))
        return None if folder is None else self.folders.get(folder, {}).get(name)

    def at(self, address: str) -> tuple[ModulePath, Node | None]:
        """The declaration of a resource's instance or of `output.NAME`, and the module that holds it."""
        names, module = without_keys(address).split("."), list[str]()
        while len(names) > 2 and names[0] == "module":
            module.append(names[1])
            del names[:2]
        return tuple(module), self.declaration(tuple(module), ".".join(names))

    def download_around(self, module: ModulePath) -> ModulePath:
        """The outermost downloaded module that holds this one, which the user's own source calls. It may be empty."""
        around = (module[:depth] for depth in range(1, len(module) + 1))
        return next((it for it in around if self.modules.get(".".join(it), "").startswith(DOWNLOADS)), ())

    def call_of(self, module: ModulePath) -> Node | None:
        return self.declaration(module[:-1], f"module.{module[-1]}")

    def local_references(self, module: ModulePath, reference: Path) -> list[str] | None:
        """What `local.NAME`, or a member of it, refers to. None if that is not known in full."""
        local = self.declaration(module, f"local.{step_name(reference[1])}")
        nodes = [node for _, node in local.bearing_on(reference[2:])] if local else []
        return _references(nodes) if nodes and not any(node.partial for node in nodes) else None

    def dynamic_references(self, address: str, path: Path) -> list[str]:
        """What an attribute refers to, if a dynamic block has a part in it."""
        resource = self.at(address)[1]
        nodes = [node for _, node in resource.bearing_on(path)] if resource else []
        return _references(nodes) if any(node.dynamic for node in nodes) else []

    def ignored(self, address: str) -> list[Path]:
        resource = self.at(address)[1]
        return [parse_path(path) for path in resource.ignored] if resource else []

    def location(self, address: str, path: Path) -> str | None:
        declared = self.at(address)[1]
        return declared.location(path) if declared else None


def _names(path: Path) -> list[str]:
    return [str(step_name(step)) for step in path if not isinstance(step, int)]


def _references(nodes: list[Node]) -> list[str]:
    return sorted({name for node in nodes for name in node.references})
