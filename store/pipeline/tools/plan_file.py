"""A binary plan and its JSON, read for the little that the client needs. The daemon reads the rest."""

import hashlib
import io
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import msgspec
from msgspec import Raw, Struct

from store.errors import UnreadableError
from store.pipeline.tools.tool import BUILTIN_PROVIDER, StateSerial, Tool, ToolError
from store.pipeline.tools.variables import ephemeral_variables
from store.terraform.lock_file import LOCK_FILE, locked_providers
from store.terraform.protobuf import Message
from store.terraform.quiet_plan import quiet_plan_json

# Fields of the `tfplan` protobuf message, which alone records how a plan was made.
_MODE_FIELD = 17
_TARGET_FIELD = 5
_EXCLUDE_FIELD = 6
_MODES = {0: "normal", 1: "destroy", 2: "refresh-only"}


class ModuleCall(Struct):
    source: str = ""
    module: "Module | None" = None


class Module(Struct):
    module_calls: dict[str, ModuleCall] = {}
    variables: dict[str, Raw] = {}


class _Provider(Struct):
    full_name: str = ""


class _Configuration(Struct):
    provider_config: dict[str, _Provider] = {}
    root_module: Module = msgspec.field(default_factory=Module)


class _Variable(Struct):
    value: Raw = Raw(b"null")


class _Actions(Struct):
    actions: list[str] = []


class _Change(Struct):
    address: str = ""
    provider_name: str = ""
    action_reason: str | None = None
    change: _Actions = msgspec.field(default_factory=_Actions)


class _Outline(Struct):
    terraform_version: str = ""
    variables: dict[str, _Variable] = {}
    configuration: _Configuration = msgspec.field(default_factory=_Configuration)
    resource_changes: list[_Change] = []
    resource_drift: list[Raw] = []
    complete: bool = True
    abridged: bool = False


class UnreadablePlanError(ToolError):
    """The tool made this plan and can apply it, but driftlog cannot read it. `file` has no JSON to rely on."""

    def __init__(self, file: "PlanFile", reason: object) -> None:
        super().__init__(f"driftlog cannot read the plan. {str(reason).rstrip('.')}.")
        self.file = file


@dataclass(frozen=True)
class PlanFile:
    path: Path
    digest: str
    json: bytes
    outline: _Outline
    members: dict[str, bytes]  # Empty for an encrypted plan, which is no zip.
    ephemeral: set[str]

    @classmethod
    def read(cls, path: Path, tool: Tool, *, may_abridge: bool = False) -> Self:
        content = path.read_bytes()
        members = unzip(content)
        digest, ephemeral = hashlib.sha256(content).hexdigest(), ephemeral_variables(members, tool.folder)
        try:
            document = (quiet_plan_json(members) if may_abridge else None) or tool.plan_json(path)
            outline = msgspec.json.decode(document, type=_Outline)
        except (ToolError, msgspec.DecodeError) as error:
            if tool.is_stopped:
                raise
            raise UnreadablePlanError(cls(path, digest, b"{}", _Outline(), members, ephemeral), error) from error
        ephemeral |= outline.configuration.root_module.variables.keys() - outline.variables.keys()
        return cls(path, digest, document, outline, members, ephemeral)

    @property
    def state_version(self) -> StateSerial | None:
        """Returns the state version that the plan read, if the file tells."""
        try:
            return msgspec.json.decode(self.members["tfstate"], type=StateSerial)
        except (KeyError, msgspec.DecodeError):
            return None

    def provider_versions(self, tool: Tool) -> dict[str, str]:
        """Returns the versions of the providers that the plan uses. The file holds its own lock file."""
        used = {provider.full_name for provider in self.outline.configuration.provider_config.values()}
        used |= {change.provider_name for change in self.outline.resource_changes}
        if (lock_file := self.members.get(LOCK_FILE)) is None:
            versions = tool.provider_versions
        else:
            versions = {it.address: it.version for it in locked_providers(lock_file)}
            versions[BUILTIN_PROVIDER] = self.outline.terraform_version
        return {address: version for address, version in versions.items() if address in used and version}

    @property
    def destructive(self) -> set[tuple[str, bool]]:
        """Returns the addresses that the plan deletes, and for each whether it is made again."""
        deleting = (each for each in self.outline.resource_changes if "delete" in each.change.actions)
        return {(each.address, "create" in each.change.actions) for each in deleting}

    @property
    def variable_file(self) -> bytes:
        """Returns the plan's variables as a `.tfvars.json` file, but for the ephemeral ones, which it lacks."""
        variables = self.outline.variables.items()
        return msgspec.json.encode({name: it.value for name, it in variables if name not in self.ephemeral})

    def sources(self, module_key: str) -> dict[str, bytes]:
        """Returns the files of a module as they were when the plan was made."""
        prefix = f"tfconfig/m-{module_key}/"
        return {name.removeprefix(prefix): text for name, text in self.members.items() if name.startswith(prefix)}

    def how_made(self, tool: Tool) -> tuple[str, bool]:
        """Returns the mode, and whether the plan was targeted."""
        try:
            plan = Message(self.members["tfplan"])
            fields, mode = plan.numbers, _MODES[plan.integers.get(_MODE_FIELD, 0)]
        except (KeyError, UnreadableError):
            return self._apparent_mode(), not self.outline.complete
        return mode, _TARGET_FIELD in fields or (_EXCLUDE_FIELD in fields and tool.is_opentofu(since=(1, 9)))

    def _apparent_mode(self) -> str:
        changes = self.outline.resource_changes
        if changes and all(each.change.actions == ["delete"] and not each.action_reason for each in changes):
            return "destroy"
        return "refresh-only" if self.outline.resource_drift and not changes else "normal"


def unzip(content: bytes) -> dict[str, bytes]:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return {name: archive.read(name) for name in archive.namelist()}
    except zipfile.BadZipFile:
        return {}
