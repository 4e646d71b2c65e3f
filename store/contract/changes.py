"""What a plan would do, by resource and attribute."""

from typing import Any

from msgspec import Struct


class PlannedAttribute(Struct, frozen=True, kw_only=True):
    """The plan changes this attribute. Both values are redacted. `replaces` says that this forces a replacement."""

    path: str
    before: Any = None
    after: Any = None
    replaces: bool = False


class PlannedResource(Struct, frozen=True, kw_only=True):
    """The plan has work for this resource, or for the output `output.NAME`.

    `action` is `delete`, `replace`, `forget`, `update`, `create`, `import`, `move`, `read` or `invoke`. `reason` says
    in words why, where the tool gives one. `attributes_total` may be more than are listed.
    """

    address: str
    action: str
    reason: str | None = None
    previous_address: str | None = None
    deposed: str | None = None
    imports: bool = False
    attributes: list[PlannedAttribute] = []
    attributes_total: int = 0


class PlannedResourcePage(Struct, frozen=True, kw_only=True):
    """Destroys and replacements come first, and outputs last. Send `next` as `after` for more, unless it is null."""

    changes: list[PlannedResource]
    total: int
    next: int | None = None
