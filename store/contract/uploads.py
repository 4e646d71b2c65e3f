"""The replies to uploads. A plan's is the `Judgement` in findings.py."""

from msgspec import Struct


class ApplyReceipt(Struct, frozen=True, kw_only=True):
    """An apply was recorded. `plan` is the ID of the plan that it applied, and `status` says how it ended."""

    id: str
    position: int
    plan: str
    status: str


class StateCopyReceipt(Struct, frozen=True, kw_only=True):
    """A copy of a state was recorded. If the daemon had these bytes already, `id` is that of the earlier event."""

    id: str
    position: int
    serial: int | None
    lineage: str | None


class SourceReceipt(Struct, frozen=True, kw_only=True):
    """The facts of a source were stored. Send `id` as the `source` of a plan."""

    id: str


class SchemaReceipt(Struct, frozen=True, kw_only=True):
    """The schemas of these `providers` were read. `id` and `position` are null if the stack had them already."""

    id: str | None
    position: int | None
    providers: list[str]


class KnownSchema(Struct, frozen=True, kw_only=True):
    """The daemon has the schema of this version of a provider."""

    provider: str
    version: str


class SchemaPage(Struct, frozen=True, kw_only=True):
    """The stack need not upload these schemas. There is only one page, so `next` is null."""

    schemas: list[KnownSchema]
    next: str | None = None


class KnownStack(Struct, frozen=True, kw_only=True):
    """This is what a run need not find out or upload. `lineage` and `serial` are of the newest state that is here."""

    schemas: list[KnownSchema]
    lineage: str | None = None
    serial: int | None = None
    resources: int = 0
    backend: bool = False
    archived: bool = False
