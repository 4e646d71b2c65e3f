"""The secrets that a plan holds: under marks, by schema, and in sensitive variables."""

from collections.abc import Iterable, Iterator

import msgspec

from store.errors import TooLargeError, UnreadableError
from store.terraform.marks import REMOTE_STATE, marks_anything
from store.terraform.plan import Plan, Resource
from store.terraform.schema import Schemas
from store.values.codec import parse_value
from store.values.model import Value, mark
from store.values.secrets import secrets_in

MAX_SECRETS = 500_000


class _Variable(msgspec.Struct):
    sensitive: bool = False
    default: msgspec.Raw = msgspec.Raw()


class _Module(msgspec.Struct):
    variables: dict[str, _Variable] = {}
    module_calls: dict[str, "_Call"] = {}


class _Call(msgspec.Struct):
    expressions: dict[str, msgspec.Raw] = {}
    module: _Module = msgspec.field(default_factory=_Module)


class _Configuration(msgspec.Struct):
    root_module: _Module = msgspec.field(default_factory=_Module)


def plan_secrets(plan: Plan, schemas: Schemas) -> set[str]:
    return distinct_secrets(secret for value in plan_values(plan, schemas) for secret in secrets_in(value))


def distinct_secrets(found: Iterable[str]) -> set[str]:
    """Those of one file. The daemon keeps each in memory."""
    secrets = set()
    for secret in found:
        secrets.add(secret)
        if len(secrets) > MAX_SECRETS:
            raise TooLargeError(f"this file has more than the limit of {MAX_SECRETS:,} secrets")
    return secrets


def plan_values(plan: Plan, schemas: Schemas) -> Iterator[Value]:
    def by_schema(resource: Resource) -> bool:
        key = (resource.provider_name, resource.mode, resource.type)
        return resource.type == REMOTE_STATE or schemas.holds_sensitive(*key)

    for entry in (*plan.changes, *plan.drift):
        # Work is always parsed, so that a value past a limit is refused now and never stored.
        sides, masks = (
            (entry.before(schemas), entry.after(schemas)),
            (entry.change.before_sensitive, entry.change.after_sensitive),
        )
        if by_schema(entry) or any(map(marks_anything, masks)):
            yield from sides
    for entry in plan.unchanged:
        if marks_anything(entry.change.after_sensitive) or by_schema(entry):
            yield entry.after(schemas)
    for resource in plan.data_sources:
        yield resource.value(schemas)
    for output in (*plan.outputs.values(), *plan.unchanged_outputs.values()):
        yield from (output.old(), output.new())
    try:
        root = msgspec.json.decode(plan.configuration, type=_Configuration).root_module
        yield from _sensitive_variables(root, {name: parse_value(raw) for name, raw in plan.variables.items()})
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise UnreadableError(f"this plan's configuration is damaged ({error})") from None


def _sensitive_variables(module: _Module, given: dict[str, Value]) -> Iterator[Value]:
    for name, variable in module.variables.items():
        if variable.sensitive:
            yield mark([given.get(name), parse_value(variable.default)])
    for call in module.module_calls.values():
        arguments = {name: parse_value(raw) for name, raw in call.expressions.items()}
        constants = {name: it.get("constant_value") for name, it in arguments.items() if isinstance(it, dict)}
        yield from _sensitive_variables(call.module, constants)
