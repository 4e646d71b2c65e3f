"""A fingerprint of the source. While it is unchanged, a plan that is not empty is drift and not new work.

Provider versions, remote modules, `-var` and `TF_VAR_` stay out: the daemon compares those by itself.
"""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple, Self

from store.pipeline.tools.plan_file import Module, PlanFile

_CONFIGURATION = ("*.tf", "*.tf.json", "*.tofu", "*.tofu.json")
_AUTOMATIC_VARIABLES = ("terraform.tfvars", "terraform.tfvars.json", "*.auto.tfvars", "*.auto.tfvars.json")
_FILE_CALL = re.compile(r'\b(?:templatefile|file(?:base64)?(?:md5|sha\d+)?)\(\s*"([^"\n]+)"')
_FILESET_CALL = re.compile(r'\bfileset\(\s*(?:"([^"\n]+)"|(path\.\w+))\s*,\s*"([^"\n]+)"')
MAX_FILES_PER_CALL = 10_000


class Fingerprint(NamedTuple):
    """In two parts, because a saved plan holds its source but does not say which `-var-file` it was given."""

    source: str
    variable_files: str

    @classmethod
    def parse(cls, text: str) -> Self:
        source, _, variable_files = text.partition("+")
        return cls(source, variable_files)

    def __str__(self) -> str:
        return f"{self.source}+{self.variable_files}" if self.variable_files else self.source


def of(plan: PlanFile, folder: Path, variable_files: Sequence[str]) -> Fingerprint:
    # A pipe, as in `-var-file=<(sops -d ...)`, cannot be read twice.
    given = [("", (folder / name).read_bytes()) for name in variable_files if (folder / name).is_file()]
    return Fingerprint(_digest(_source_files(plan, folder)), _digest(given) if given else "")


def _source_files(plan: PlanFile, root: Path) -> Iterator[tuple[str, bytes]]:
    yield from _read(root, _AUTOMATIC_VARIABLES)
    for key, folder in _local_modules("", root, plan.outline.configuration.root_module):
        for name, content in sorted(plan.sources(key).items()) or _read(folder, _CONFIGURATION):
            yield f"{key}/{name}", content
            yield from _files_read_by(content.decode(errors="replace"), folder, root)


def _local_modules(key: str, folder: Path, module: Module) -> Iterator[tuple[str, Path]]:
    yield key, folder
    for name, call in sorted(module.module_calls.items()):
        if call.module and call.source.startswith(("./", "../")):
            yield from _local_modules(f"{key}.{name}" if key else name, folder / call.source, call.module)


def _files_read_by(source: str, module: Path, root: Path) -> Iterator[tuple[str, bytes]]:
    """Templates and the like. A part of a path that is computed matches any name."""
    sets = [f"{text or '${' + symbol + '}'}/{names}" for text, symbol, names in _FILESET_CALL.findall(source)]
    for path in [*_FILE_CALL.findall(source), *sets]:
        base = module if path.startswith("${path.module}") else root
        relative = re.sub(r"^\$\{path\.\w+\}/", "", path)
        pattern = re.sub(r"(\$\{[^}]*\}|\{[^}]*\})+", "*", relative)
        # Outside the source, or so vague that it would match state and plan files as well.
        if relative.startswith(("/", "~", "${")) and not re.fullmatch(r"\$\{[^}]*\}[^/$]+", relative):
            continue
        try:
            yield from _read(base, [pattern + "/*" if pattern.endswith("**") else pattern])
        except ValueError:
            continue  # Not a pattern that pathlib takes.


def _read(folder: Path, patterns: Iterable[str]) -> Iterator[tuple[str, bytes]]:
    for path in sorted({path for pattern in patterns for path in islice(folder.glob(pattern), MAX_FILES_PER_CALL)}):
        name = path.relative_to(folder)
        is_hidden = path.name.startswith(".") or ".terraform" in name.parts
        if path.is_file() and not is_hidden and os.access(path, os.R_OK):
            yield name.as_posix(), path.read_bytes()


def _digest(files: Iterable[tuple[str, bytes]]) -> str:
    digest = hashlib.sha256()
    for name, content in files:
        plain = content.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
        digest.update(name.encode(errors="replace") + b"\0" + hashlib.sha256(plain).digest())
    return digest.hexdigest()[:32]
