"""Where a folder's files leave open which variables or backend settings it takes. A guess would plan another estate."""

import json
import os
import re
import textwrap
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from store.scan.repository_file import FILE_NAME
from store.scan.units import Repository, Unit
from store.text import decode_text

# Without these a backend does not say which state is meant. Where a tuple has several, any one will do.
_NEEDED: dict[str, tuple[tuple[str, ...], ...]] = {
    "s3": (("bucket",), ("key",)),
    "gcs": (("bucket",),),
    "azurerm": (("storage_account_name",), ("container_name",), ("key",)),
    "http": (("address",),),
    "consul": (("path",),),
    "pg": (("conn_str", "schema_name"),),
    "kubernetes": (("secret_suffix",),),
    "oss": (("bucket",),),
    "cos": (("bucket",),),
    "oci": (("bucket",),),
    "remote": (("organization",), ("workspaces",)),
    "cloud": (("workspaces",),),
}
_PLACES_A_STATE = {"bucket", "key", "prefix", "path", "address", "conn_str", "schema_name", "secret_suffix"}
_PLACES_A_STATE |= {"storage_account_name", "container_name", "workspace_key_prefix", "workspace_dir"}
_AUTOMATIC = re.compile(r"(terraform|.*\.auto)\.tfvars(\.json)?")
_SAMPLE = re.compile(r"(^|[._/-])(examples?|samples?|templates?|tests/|fixtures/)", re.IGNORECASE)
_ASSIGNMENT = re.compile(r'^"?([\w-]+)"?\s*=', re.MULTILINE)
_NAMED = 4
# A doubt ends with a rule that may settle it.
RULE_START = "\n[[stack]]\n"


def missing_backend_settings(unit: Unit) -> list[str]:
    backend = unit.backend
    return [it[0] for it in _NEEDED.get(backend.type, ()) if backend.settings.isdisjoint(it)] if backend else []


def backend_files(repository: Repository, unit: Unit) -> list[Path]:
    files = repository.loose_files.get(unit.folder, []) if unit.backend else []
    return [it for it in files if _is_backend_file(it, unit.folder) and _names_in(it) & _PLACES_A_STATE]


def backend_doubt(repository: Repository, unit: Unit, path: str) -> str | None:
    """`path` is the folder as the repository's file would name it."""
    missing, files = missing_backend_settings(unit), backend_files(repository, unit)
    if not (missing or files):
        return None
    lack = f"its backend block has no {' or '.join(missing)}" if missing else ""
    choice = f"it has {_listed(files, unit)}" if files else ""
    example = os.path.relpath(files[0], unit.folder) if files else f"{missing[0]}=..."
    return _doubt("backend settings", ", and ".join(filter(None, [lack, choice])), path, "backend_config", example)


def variables_doubt(repository: Repository, unit: Unit, path: str, workspace: str) -> str | None:
    """A file in the folder counts if it sets any of the folder's variables, and one outside if it sets no other."""
    near = [it for it in _variable_files(repository, unit.folder) if _names_in(it) & unit.variables]
    far = [it for it in _variable_files(repository, None) if _names_in(it) and _names_in(it) <= unit.variables]
    if not (files := near or far):
        return None
    likely = next((it for it in files if workspace in (it.name.partition(".")[0], it.parent.name)), None)
    example = os.path.relpath(likely or files[0], unit.folder)
    example = example.replace(workspace, "{workspace}") if likely else example
    return _doubt("variable file", f"it may take {_listed(files, unit)}", path, "var_files", example)


def _doubt(what: str, why: str, path: str, key: str, example: str) -> str:
    rule = f"{RULE_START}path = {json.dumps(path)}\n{key} = [{json.dumps(example)}]"
    return f"Cannot tell which {what} it takes: {why}. Say so in {FILE_NAME}.{rule}"


def _variable_files(repository: Repository, owner: Path | None) -> list[Path]:
    base = owner or repository.top
    files = (it for it in repository.loose_files.get(owner, []) if ".tfvars" in it.name)
    # The tool reads these by itself only from the folder where it runs.
    files = (it for it in files if not (it.parent == owner and _AUTOMATIC.fullmatch(it.name)))
    return [
        it for it in files if not _SAMPLE.search(it.relative_to(base).as_posix()) and not _is_backend_file(it, base)
    ]


def _is_backend_file(file: Path, folder: Path) -> bool:
    inside = file.relative_to(folder).as_posix()
    is_named = "backend" in inside.lower().removesuffix(".tfvars") and (_names_in(file) & _PLACES_A_STATE)
    return bool(is_named) and not _SAMPLE.search(inside)


@lru_cache(4096)
def _names_in(file: Path) -> frozenset[str]:
    with suppress(OSError, ValueError, TypeError, RecursionError), file.open("rb") as content:
        text = decode_text(content.read(2**22), errors="replace")
        return frozenset(json.loads(text) if file.suffix == ".json" else _ASSIGNMENT.findall(textwrap.dedent(text)))
    return frozenset()


def _listed(files: list[Path], unit: Unit) -> str:
    names = [os.path.relpath(it, unit.folder) for it in files[:_NAMED]]
    return ", ".join(names) + (f" and {len(files) - _NAMED} more" if len(files) > _NAMED else "")
