"""State versions, their resources and outputs, and how they changed. Values are redacted unless a type says not."""

from typing import Any

from msgspec import UNSET, Struct, UnsetType, field


class Version(Struct, frozen=True, kw_only=True):
    """One version of a stack's state. `position` is its place in the log, and names it as `@POSITION`.

    `type` is the type of its event, and `brought_by` says what wrote it, such as `apply` or `rollback`. `actor` is the
    token's name, and `who` is what Terraform put in the lock. `form` is `state`, `show`, `encrypted` or `opaque`; it
    and the counts are null for a delete. `restores` is the position that a rollback went back to, and `modified` is
    the time of an imported file.
    """

    position: int
    stack: str
    type: str
    time: str
    actor: str
    who: str | None = None
    brought_by: str
    run: str | None = None
    commit: str | None = None
    url: str | None = None
    restores: int | None = None
    modified: str | None = None
    serial: int | None = None
    lineage: str | None = None
    form: str | None = None
    size: int | None = None
    terraform_version: str | None = None
    resources: int | None = None
    added: int | None = None
    updated: int | None = None
    removed: int | None = None
    pruned: bool = False


class VersionPage(Struct, frozen=True, kw_only=True):
    """One page of versions, newest first. Send `next` as `after` for the next page; it is null on the last."""

    versions: list[Version]
    next: int | None = None


class Resource(Struct, frozen=True, kw_only=True):
    """One instance of a resource or a data source. `deposed` is the key of a deposed object."""

    stack: str
    address: str
    mode: str
    type: str
    provider: str
    deposed: str | None = None
    tainted: bool = False
    attributes: Any = None


class ListedResource(Resource, frozen=True, kw_only=True):
    """One instance of a resource, as the state version at the position `version` holds it."""

    version: int


class ResourcePage(Struct, frozen=True, kw_only=True):
    """One page of resources. Send `next` as `after` for the next page; it is null on the last."""

    resources: list[ListedResource]
    next: str | None = None


class Output(Struct, frozen=True, kw_only=True):
    """One output of a stack's root module. A sensitive one has a fingerprint in place of its value."""

    stack: str
    name: str
    value: Any = None
    sensitive: bool = False


class OutputPage(Struct, frozen=True, kw_only=True):
    """One page of outputs. Send `next` as `after` for the next page; it is null on the last."""

    outputs: list[Output]
    next: str | None = None


class VersionContents(Struct, frozen=True, kw_only=True):
    """One state version with its resources, and its outputs by name."""

    version: Version
    resources: list[Resource]
    outputs: dict[str, Any]


class RemoteOutput(Struct, frozen=True, kw_only=True):
    """An output as a state file holds it, with its real value and its Terraform type."""

    value: Any
    type: Any
    sensitive: bool | UnsetType = UNSET


class OutputsState(Struct, frozen=True, kw_only=True):
    """A state file for `terraform_remote_state`. It has the real outputs, secrets included, and no resources."""

    version: int = 4
    terraform_version: str
    serial: int
    lineage: str
    outputs: dict[str, RemoteOutput]
    resources: tuple[()] = ()


class SearchMatch(Struct, frozen=True, kw_only=True):
    """A search matched here. `in` is `address`, `type`, `provider`, or `attribute`, which alone has a `path`."""

    part: str = field(name="in")
    path: str | None = None
    value: Any = None


class SearchHit(Resource, frozen=True, kw_only=True):
    """A current resource that meets every criterion of a search, with the first places where it does."""

    matched: list[SearchMatch]


class SearchPage(Struct, frozen=True, kw_only=True):
    """One page of a search's hits. Send `next` as `after` for the next page; it is null on the last."""

    resources: list[SearchHit]
    next: str | None = None


class ValueChange(Struct, frozen=True, kw_only=True):
    """The value at `path` changed. The paths `(tainted)` and `(dependencies)` are Terraform's notes on a resource."""

    path: str
    before: Any = None
    after: Any = None


class ResourceDiff(Struct, frozen=True, kw_only=True):
    """A resource was `created`, `updated` or `removed`. Only an updated one lists its differences."""

    address: str
    deposed: str | None = None
    action: str
    differences: list[ValueChange]


class OutputDiff(Struct, frozen=True, kw_only=True):
    """An output was `created`, `updated` or `removed`."""

    name: str
    action: str
    differences: list[ValueChange]


class StateDiff(Struct, frozen=True, kw_only=True):
    """These resources and outputs differ between two states. `more` says that the limit cut the resources short."""

    resources: list[ResourceDiff]
    outputs: list[OutputDiff]
    more: bool = False


class VersionDiff(StateDiff, frozen=True, kw_only=True):
    """These resources and outputs differ between two versions. `more` says that the limit cut the resources short."""

    before: Version
    after: Version


class RollbackResult(Struct, frozen=True, kw_only=True):
    """A rollback brought back the version `restores`, or in a dry run would, with this `serial` and `lineage`.

    `replaces` is the position of the version that was current, and `position` that of the new one, which a dry run
    does not have. `diff` is null if a side cannot be read, or if the token may only write.
    """

    stack: str
    restores: Version
    replaces: int
    serial: int | None = None
    lineage: str | None = None
    warnings: list[str] = []
    diff: StateDiff | None = None
    dry_run: bool
    position: int | None = None


class ImportedStates(Struct, frozen=True, kw_only=True):
    """Old state files became a stack's history. `current` is the path of the file that is now its state."""

    stack: str
    versions: int
    duplicates: int
    serial: int
    lineage: str | None = None
    current: str


class HistoryEntry(Struct, frozen=True, kw_only=True):
    """One state version changed the resource. The fields up to `url` describe that version.

    `address` is the one that the resource had then. `action` says what happened to it, such as `created`, `updated`,
    `replaced` or `removed`. If `pruned` is true, the values were erased and `changes` is empty.
    """

    position: int
    time: str
    serial: int | None = None
    actor: str
    who: str | None = None
    brought_by: str
    run: str | None = None
    commit: str | None = None
    url: str | None = None
    address: str
    deposed: str | None = None
    action: str
    moved_from: str | None = None
    provider: str | None = None
    tainted: bool = False
    pruned: bool = False
    changes: list[ValueChange] = []


class LastRefresh(Struct, frozen=True, kw_only=True):
    """The stack's last refresh `saw` the resource as `same`, `changed` or `gone`, or that is `unknown` or `pruned`.

    `changes` lead from what is stored now to what it saw. `written_since` says that the state was written after it.
    """

    position: int
    time: str
    actor: str
    commit: str | None = None
    speculative: bool = False
    written_since: bool = False
    saw: str
    changes: list[ValueChange] = []


class ResourceHistory(Struct, frozen=True, kw_only=True):
    """One page of a resource's changes, newest first. Send `next` as `after` for the next page.

    `stored` holds its attributes now, and is null if it is not in the current state.
    """

    stack: str
    address: str
    stored: Any = None
    refresh: LastRefresh | None = None
    history: list[HistoryEntry]
    next: str | None = None
