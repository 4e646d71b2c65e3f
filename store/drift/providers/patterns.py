"""An entry's `match`: a resource type and a path, in which names may be globs and list positions are left out."""

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache

from store.errors import SetupError
from store.values.paths import Path, step_name

ANY_DEPTH = "**"
_STEP = re.compile(r'\.([\w*?-]+)|\["([^"]*)"\]')
_PATTERN = re.compile(rf"((?:data\.)?[\w*?-]+)((?:{_STEP.pattern})*)")

Names = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Pattern:
    # A data source's type begins with `data.`.
    type: str
    names: Names

    @classmethod
    def parse(cls, text: str) -> "Pattern":
        found = _PATTERN.fullmatch(text)
        if not found:
            raise SetupError(f'{text!r} is not a type and a path, such as aws_vpc.tags["Name"]. Leave out list indexes')
        return cls(found[1], tuple(name or key for name, key in _STEP.findall(found[2])))

    def fits_type(self, resource_type: str) -> bool:
        same_mode = resource_type.startswith("data.") == self.type.startswith("data.")
        return same_mode and _fits(resource_type, self.type)

    def covers(self, names: Names) -> bool:
        """Tell whether the path is the one that the pattern names, or lies inside it."""
        return _covers(self.names, names)


@lru_cache(maxsize=1024)
def names_of(path: Path) -> Names:
    return tuple(str(step_name(step)) for step in path if not isinstance(step, int))


def _fits(name: str, glob: str) -> bool:
    """Compiling a glob is slow, and few of the thousands of names are one."""
    return fnmatchcase(name, glob) if "*" in glob or "?" in glob or "[" in glob else name == glob


@lru_cache(maxsize=8192)
def _covers(pattern: Names, names: Names) -> bool:
    if not pattern:
        return True
    if pattern[0] == ANY_DEPTH:
        return any(_covers(pattern[1:], names[skipped:]) for skipped in range(len(names) + 1))
    return bool(names) and _fits(names[0], pattern[0]) and _covers(pattern[1:], names[1:])
