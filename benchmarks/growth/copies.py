"""A history with many copies of each of its resources. Each copy has its own names, and is its own remote object."""

import dataclasses
import json
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import msgspec

from store.drift.evidence import Evidence, Neighbour, PriorFinding
from store.terraform.addresses import without_keys
from store.terraform.plan import RelevantAttribute, Resource
from store.values.text import ForeignName

_COPIED = (Resource, RelevantAttribute, Neighbour, PriorFinding)
_SHARED = ("schemas", "knowledge")
_OWN = ("id", "name", "arn", "number", "objects", "members", "role", "privileges")


def with_copies(history: Evidence, count: int, own: Sequence[str] = _OWN) -> Evidence:
    """The attributes in `own` differ from copy to copy, wherever their values turn up."""
    plan = history.plan
    documents = [bytes(it.values) for it in plan.prior] + [bytes(it.change.after) for it in plan.changes]
    names = set(re.findall(rf'"(?:{"|".join(own)})": \[?"([^"]+)"', b" ".join(documents).decode()))
    names |= {without_keys(it.address) for it in (*plan.prior, *plan.changes, *plan.data_sources)}
    pattern = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    copied: Evidence = _Copier(re.compile(rf"(?<![\w.-])(?:{pattern})(?![\w-])"), count).multiplied(history)
    return copied


@dataclasses.dataclass
class _Copier:
    names: re.Pattern[str]
    count: int

    def multiplied(self, part: Any, field: str = "") -> Any:
        numbers = range(self.count)
        if field in _SHARED:
            return part
        if field == "configuration":
            resources = json.loads(bytes(part))["root_module"]["resources"]
            copies = [self._copy(it, number) for it in resources for number in numbers]
            return msgspec.Raw(json.dumps({"root_module": {"resources": copies}}))
        if isinstance(part, Mapping):
            return {self._copy(key, number): self._copy(it, number) for key, it in part.items() for number in numbers}
        if isinstance(part, list) and part and isinstance(part[0], _COPIED):
            return [self._copy(it, number) for it in part for number in numbers]
        if isinstance(part, list):
            return list(map(self.multiplied, part))
        return _with_fields(part, self.multiplied)

    def _copy(self, part: Any, number: int) -> Any:
        if isinstance(part, ForeignName):
            return ForeignName(part.reveal()[0], f"{part.reveal()[1]}_{number}")
        if isinstance(part, msgspec.Raw):
            return msgspec.Raw(self._copy(bytes(part).decode(), number))
        if isinstance(part, str):
            return self.names.sub(rf"\g<0>_{number}", part)
        if isinstance(part, dict):
            return {name: self._copy(it, number) for name, it in part.items()}
        if type(part) is tuple or isinstance(part, list):
            return type(part)(self._copy(it, number) for it in part)
        return _with_fields(part, lambda it, _: self._copy(it, number))


def _with_fields(part: Any, change: Callable[[Any, str], Any]) -> Any:
    if isinstance(part, msgspec.Struct):
        return type(part)(**{name: change(it, name) for name, it in msgspec.structs.asdict(part).items()})
    if dataclasses.is_dataclass(part) and not isinstance(part, type):
        fields = dataclasses.fields(part)
        return dataclasses.replace(part, **{it.name: change(getattr(part, it.name), it.name) for it in fields})
    return part
