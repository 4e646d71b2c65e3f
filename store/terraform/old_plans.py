"""What a plan of Terraform 0.12 to 0.15 keeps in other places than a newer one. Only those pay for this second pass."""

from collections.abc import Iterator

import msgspec

from store.terraform.addresses import shown_address
from store.terraform.files import Kind, decode


class _Resource(msgspec.Struct):
    address: str
    index: int | str | None = None
    tainted: bool = False


class _Module(msgspec.Struct):
    address: str = ""
    resources: list[_Resource] = []
    child_modules: list["_Module"] = []

    def flat(self) -> Iterator[tuple[str, bool]]:
        yield from ((shown_address(self.address, it.address, it.index), it.tainted) for it in self.resources)
        for child in self.child_modules:
            yield from child.flat()


class _Output(msgspec.Struct):
    sensitive: bool = False


class _Values(msgspec.Struct):
    outputs: dict[str, _Output] = {}
    root_module: _Module = msgspec.field(default_factory=_Module)


class _PriorState(msgspec.Struct):
    values: _Values = msgspec.field(default_factory=_Values)


class OldPlan(msgspec.Struct):
    planned_values: _Values | None = None
    prior_state: _PriorState | None = None

    @classmethod
    def read(cls, body: bytes) -> "OldPlan":
        return decode(body, cls, Kind.PLAN, lambda _: True)

    def prior(self) -> list[tuple[str, bool]]:
        """Each resource's whole address and whether it is tainted, in the file's order."""
        return list(self.prior_state.values.root_module.flat()) if self.prior_state else []

    def sensitive_outputs(self) -> set[str]:
        sides = (self.planned_values, self.prior_state and self.prior_state.values)
        return {name for side in sides if side for name, output in side.outputs.items() if output.sensitive}
