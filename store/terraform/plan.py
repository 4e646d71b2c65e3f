"""`show -json PLAN`. Values stay unparsed until they are asked for: most of a plan is never looked at."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from typing import Literal, TypeAlias, TypeVar

import msgspec

from store.errors import UnreadableError
from store.terraform.addresses import without_keys
from store.terraform.checks import CheckResult, FailedCheck, failed_checks
from store.terraform.files import Kind, Yielding, check_resources, decode, unwrapped, usable_time
from store.terraform.marks import marks_anything, masked_value, typed_resource
from store.terraform.old_plans import OldPlan
from store.terraform.schema import Schemas, Shape
from store.terraform.unmarked import writes_schema_marks
from store.values.model import Value

T = TypeVar("T")
Mode = Literal["normal", "destroy", "refresh-only"]

# From what can least be undone to what can most.
ACTION_ORDER = ("delete", "replace", "forget", "update", "create", "import", "move", "read", "invoke")

# A step is a key as the source wrote it, and OpenTofu leaves `[true]` and `[1.5]` unconverted.
Steps: TypeAlias = tuple[str | int | float | bool | None, ...]

# Of JSON whose values are kept once read. They take about six times as much.
_MAX_BYTES_KEPT = 16 * 2**20
_NO_WORK = (("no-op",), ("open",))
_VERSIONS_WITHOUT_OUTPUT_DIFFS = ("0.12.", "0.13.")  # These list every output as created, in every plan.
_OLD_VERSIONS = ("0.12.", "0.13.", "0.14.", "0.15.")
_WITH_DRIFT = ("0.15.4", "0.15.5")


class Change(msgspec.Struct, omit_defaults=True, gc=False):
    actions: tuple[str, ...]
    before: msgspec.Raw = msgspec.Raw(b"null")
    after: msgspec.Raw = msgspec.Raw(b"null")
    after_unknown: msgspec.Raw = msgspec.Raw(b"{}")
    before_sensitive: msgspec.Raw = msgspec.Raw(b"{}")
    after_sensitive: msgspec.Raw = msgspec.Raw(b"{}")
    replace_paths: tuple[Steps, ...] = ()
    importing: dict[str, msgspec.Raw] | None = None

    def old(self) -> Value:
        return masked_value(self.before, self.before_sensitive)

    def new(self) -> Value:
        return masked_value(self.after, self.after_sensitive, self.after_unknown)

    @property
    def forcing_paths(self) -> tuple[tuple[str | int, ...], ...]:
        return tuple(map(_converted, self.replace_paths))

    @property
    def action(self) -> str:
        """One word: Terraform's own, or `replace`."""
        return "replace" if len(self.actions) > 1 else "".join(self.actions)


class Resource(Yielding, omit_defaults=True, kw_only=True, gc=False):
    address: str
    type: str = ""
    name: str = ""
    mode: str = "managed"
    provider_name: str = ""

    def shape(self, schemas: Schemas) -> Shape | None:
        return schemas.shape(self.provider_name, self.mode, self.type)

    def typed(self, value: Value, schemas: Schemas) -> Value:
        return typed_resource(value, schemas, (self.provider_name, self.mode, self.type))

    def _read(self, schemas: Schemas, raw: msgspec.Raw, sensitive: msgspec.Raw, unknown: msgspec.Raw | None) -> Value:
        """Equal bytes give the very same object, so nobody may change it."""
        kind, has_marks = (self.provider_name, self.mode, self.type), marks_anything(sensitive)
        unknowns = unknown is not None and marks_anything(unknown) and bytes(unknown)
        key = (kind, bytes(raw), has_marks and bytes(sensitive), unknowns)
        if (value := schemas.values.get(key)) is None:
            value = typed_resource(masked_value(raw, sensitive, unknown), schemas, kind, has_marks=has_marks)
            if schemas.bytes_kept < _MAX_BYTES_KEPT:
                schemas.values[key], schemas.bytes_kept = value, schemas.bytes_kept + len(raw)
        return value


class ResourceChange(Resource, omit_defaults=True, kw_only=True, gc=False):
    change: Change
    module_address: str = ""
    previous_address: str = ""
    deposed: str = ""
    action_reason: str = ""

    def before(self, schemas: Schemas) -> Value:
        return self._read(schemas, self.change.before, self.change.before_sensitive, None)

    def after(self, schemas: Schemas) -> Value:
        return self._read(schemas, self.change.after, self.change.after_sensitive, self.change.after_unknown)

    @property
    def action(self) -> str:
        """One word for its work, which is `move` or `import` where that is all."""
        if self.change.action != "no-op":
            return self.change.action
        return "move" if self.change.importing is None else "import"

    @property
    def is_work(self) -> bool:
        if self.action_reason == "read_because_check_nested":
            return False
        moved = self.previous_address not in ("", self.address)
        return self.change.actions not in _NO_WORK or moved or self.change.importing is not None


class PriorResource(Resource, omit_defaults=True, kw_only=True, gc=False):
    """A resource as the refresh left it."""

    values: msgspec.Raw = msgspec.Raw(b"null")
    sensitive_values: msgspec.Raw = msgspec.Raw(b"{}")
    depends_on: tuple[str, ...] = ()

    def value(self, schemas: Schemas) -> Value:
        return self._read(schemas, self.values, self.sensitive_values, None)


class RelevantAttribute(msgspec.Struct, frozen=True, order=False):
    resource: str
    attribute: Steps = ()

    @property
    def path(self) -> tuple[str | int, ...]:
        return _converted(self.attribute)


def _converted(steps: Steps) -> tuple[str | int, ...]:
    return tuple(it if type(it) is str or type(it) is int else msgspec.json.encode(it).decode() for it in steps)


class Plan(msgspec.Struct, omit_defaults=True, kw_only=True):
    """`changes` and `outputs` hold only work. `unchanged`, `unchanged_outputs` and `prior` are never stored."""

    changes: list[ResourceChange] = []
    outputs: dict[str, Change] = {}
    drift: list[ResourceChange] = []
    data_sources: list[PriorResource] = []
    relevant_attributes: list[RelevantAttribute] = []
    variables: dict[str, msgspec.Raw] = {}
    configuration: msgspec.Raw = msgspec.Raw(b"{}")
    invocations: list[str] = []
    failed_checks: list[FailedCheck] = []
    terraform_version: str = ""
    timestamp: datetime | None = None
    mode: Mode = "normal"
    errored: bool = False
    targeted: bool = False
    # See quiet_plan.py.
    abridged: bool = False
    unchanged: list[ResourceChange] = []
    unchanged_outputs: dict[str, Change] = {}
    prior: list[PriorResource] = []

    @property
    def empty(self) -> bool:
        """What `-detailed-exitcode` means by 0, but for the reads of `check` blocks."""
        drifted = self.mode == "refresh-only" and any(entry.change.actions != ("no-op",) for entry in self.drift)
        return not (self.errored or drifted or self.addresses())

    @property
    def lists_drift(self) -> bool:
        """An older plan shows what the refresh found, but not that the state held something else."""
        return not self.terraform_version.startswith(_OLD_VERSIONS) or self.terraform_version in _WITH_DRIFT

    @property
    def has_schema_marks(self) -> bool:
        return writes_schema_marks(self.terraform_version, raw_state=False)

    def addresses(self) -> list[str]:
        """Everything that the plan has work for."""
        return [*(it.address for it in self.changes), *(f"output.{name}" for name in self.outputs), *self.invocations]

    def counts(self) -> dict[str, int]:
        counts = Counter(entry.action for entry in self.changes)
        return dict(counts + Counter(output=len(self.outputs), invoke=len(self.invocations)))


class _Module(msgspec.Struct):
    resources: list[PriorResource] = []
    child_modules: list["_Module"] = []

    def flat(self) -> Iterator[PriorResource]:
        yield from self.resources
        for child in self.child_modules:
            yield from child.flat()


class _PriorValues(msgspec.Struct):
    root_module: _Module = msgspec.field(default_factory=_Module)


class _PriorState(msgspec.Struct):
    values: _PriorValues = msgspec.field(default_factory=_PriorValues)


class _PlannedModule(msgspec.Struct):
    resources: list[Yielding] = []
    child_modules: list["_PlannedModule"] = []


class _PlannedValues(msgspec.Struct):
    root_module: _PlannedModule = msgspec.field(default_factory=_PlannedModule)


class _Variable(msgspec.Struct):
    value: msgspec.Raw = msgspec.Raw(b"null")


class _File(msgspec.Struct):
    format_version: str = ""
    terraform_version: str = ""
    variables: dict[str, _Variable | None] | None = None
    planned_values: _PlannedValues | None = None
    resource_changes: list[ResourceChange] | None = None
    resource_drift: list[ResourceChange] | None = None
    output_changes: dict[str, Change] | None = None
    prior_state: _PriorState | None = None
    configuration: msgspec.Raw = msgspec.Raw(b"{}")
    action_invocations: list[Resource] | None = None
    # These only add detail, so a shape that is not known here costs no more than that.
    relevant_attributes: msgspec.Raw = msgspec.Raw()
    checks: msgspec.Raw = msgspec.Raw()
    timestamp: msgspec.Raw = msgspec.Raw()
    errored: bool = False
    complete: bool = True
    applyable: bool | None = None
    abridged: bool = False


def read_plan(body: bytes) -> Plan:
    body = unwrapped(body)
    file = decode(body, _File, Kind.PLAN, _is_plan)
    if file.format_version.split(".")[0] not in ("0", "1"):
        raise UnreadableError(f"plan format {file.format_version[:20]} is newer than this driftlog can read")
    entries, outputs = file.resource_changes or [], file.output_changes or {}
    prior = list(file.prior_state.values.root_module.flat()) if file.prior_state else []
    check_resources(max(len(entries), len(outputs), len(prior), len(file.resource_drift or ())))
    if file.terraform_version.startswith(_OLD_VERSIONS):
        _complete(OldPlan.read(body), entries, outputs, prior)
    comparable_outputs = not file.terraform_version.startswith(_VERSIONS_WITHOUT_OUTPUT_DIFFS)
    changed_outputs = {name: it for name, it in outputs.items() if it.actions not in _NO_WORK and comparable_outputs}
    plan = Plan(
        outputs=changed_outputs,
        unchanged_outputs={name: change for name, change in outputs.items() if name not in changed_outputs},
        drift=file.resource_drift or [],
        prior=prior,
        data_sources=[resource for resource in prior if resource.mode == "data"],
        # Terraform lists these in random order, which would store an equal plan twice.
        relevant_attributes=sorted(set(_details(file.relevant_attributes, RelevantAttribute)), key=repr),
        variables={name: (it or _Variable()).value for name, it in (file.variables or {}).items()},
        configuration=file.configuration,
        invocations=[invocation.address for invocation in file.action_invocations or ()],
        failed_checks=failed_checks(_details(file.checks, CheckResult)),
        terraform_version=file.terraform_version[:40],
        timestamp=usable_time(_detail(file.timestamp, datetime)),
        errored=file.errored,
        abridged=file.abridged,
    )
    for entry in entries:
        (plan.changes if entry.is_work else plan.unchanged).append(entry)
    plan.mode = _mode(file, plan)
    plan.targeted = not plan.errored and (not file.complete or _leaves_resources_out(plan))
    if file.applyable and plan.empty and plan.mode == "normal" and not entries and not outputs and not prior:
        raise UnreadableError("this plan says that it has changes but lists none: was it filtered on its way here?")
    return plan


def _detail(raw: msgspec.Raw, shape: type[T]) -> T | None:
    try:
        return msgspec.json.decode(raw, type=shape)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None


def _details(raw: msgspec.Raw, shape: type[T]) -> Iterator[T]:
    return filter(None, (_detail(it, shape) for it in _detail(raw, list[msgspec.Raw]) or ()))


def _complete(
    old: OldPlan, entries: list[ResourceChange], outputs: dict[str, Change], prior: list[PriorResource]
) -> None:
    """Fill in what a newer version would have written."""
    tainted = set()
    for resource, (address, is_tainted) in zip(prior, old.prior(), strict=True):
        resource.address = address
        if is_tainted:
            tainted.add(address)
    for entry in entries:
        if entry.change.action == "replace" and not (entry.action_reason or entry.change.replace_paths):
            if entry.address in tainted:
                entry.action_reason = "replace_because_tainted"
            else:
                entry.change.replace_paths = ((),)  # Any attribute that differs may be the one.
    for name in old.sensitive_outputs() & outputs.keys():
        outputs[name].before_sensitive = outputs[name].after_sensitive = msgspec.Raw(b"true")


def _is_plan(file: _File) -> bool:
    return bool(file.format_version) and (file.planned_values is not None or file.resource_changes is not None)


def _mode(file: _File, plan: Plan) -> Mode:
    """The JSON does not name its mode, so this reads the signs."""
    if plan.errored or plan.invocations or file.planned_values not in (None, _PlannedValues()):
        return "normal"
    managed = [entry for entry in (*plan.changes, *plan.unchanged) if entry.mode == "managed"]
    if not managed:
        known = plan.drift or any(resource.mode == "managed" for resource in plan.prior)
        return "refresh-only" if known else "normal"
    destroys = all(entry.change.actions == ("delete",) and not entry.action_reason for entry in managed)
    configured = bytes(plan.configuration)
    named = (".".join(without_keys(entry.address).split(".")[-2:]) for entry in managed[:20])
    return "destroy" if destroys and any(f'"{name}"'.encode() in configured for name in named) else "normal"


def _leaves_resources_out(plan: Plan) -> bool:
    """OpenTofu has no `complete` flag."""
    if plan.mode == "refresh-only":
        return False
    listed = {entry.address for entry in plan.changes} | {entry.address for entry in plan.unchanged}
    return any(resource.mode == "managed" and resource.address not in listed for resource in plan.prior)
