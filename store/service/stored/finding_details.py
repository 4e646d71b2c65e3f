"""The part of a finding that holds values, which lives in a blob."""

import dataclasses
import re
from collections.abc import Container, Iterator
from typing import Any, cast

from msgspec.structs import asdict

from store.drift.findings import Diagnosis, FindingValues
from store.drift.remedies import ProposedRemedy
from store.events.types import FindingRecord
from store.log.blobs import BlobBatch
from store.service.store import Store
from store.values.codec import pack_value, unpack_value
from store.values.equality import canonical
from store.values.model import Value
from store.values.text import ForeignName, Part, Quote, ResourceName, Text

# Release 0.1 wrote another stack's names as plain words. This is its one such phrase in a finding with no `owner`.
_PLAIN_ALIAS = re.compile(r"(.*?which name of )([\w./-]+):(.+)( they use.*)", re.DOTALL)
_VALUE_FIELDS = dataclasses.fields(FindingValues)
_PRUNED = FindingValues(explanation=("The values of this finding were pruned.",))


def finding_id(store: Store, first_name: str, address: str, path: str) -> str:
    return store.keys.hash("finding", f"{first_name}\0{address}\0{path}".encode())[:8].hex()


def add_finding(store: Store, batch: BlobBatch, first_name: str, found: Diagnosis) -> FindingRecord:
    packed = packed_detail(found)
    name = batch.add(packed).hex()
    # The reply is about to show it.
    store.details.put(name, FindingValues(*(getattr(found, it.name) for it in _VALUE_FIELDS)), len(packed))
    return finding_record(store, first_name, found, name)


def packed_detail(found: Diagnosis) -> bytes:
    detail: Value = {
        "before": found.before,
        "after": found.after,
        "explanation": _packed(found.explanation),
        "fix": _packed(found.fix),
        "trail": dict(found.trail),
        "route": list(found.route),
        "remedies": [_packed_remedy(remedy) for remedy in found.remedies],
        "secret_keys": list(found.secret_keys),
    }
    return pack_value(detail)


def finding_record(store: Store, first_name: str, found: Diagnosis, detail: str) -> FindingRecord:
    seen = canonical(found.before if found.planned else found.after).encode()
    owner = ("", found.owner) if isinstance(found.owner, str) else found.owner.reveal() if found.owner else None
    return FindingRecord(
        id=finding_id(store, first_name, found.address, found.path),
        address=found.address,
        path=found.path,
        cause=found.cause,
        detail=detail,
        planned=found.planned,
        replaces=found.replaces,
        apply_again_helps=found.apply_again_helps,
        source=":".join(owner) if owner and owner[0] else found.source,
        root=finding_id(store, first_name, *found.root) if found.root else None,
        owner=owner,
        location=found.location,
        resource_type=found.resource_type,
        provider=found.provider,
        applies_survived=found.applies_survived,
        confirmed=found.confirmed,
        rule=found.rule,
        read_back=found.read_back,
        clean_since_apply=found.clean_since_apply,
        certainty=found.certainty,
        signature=store.keys.hash("signature", seen)[:8].hex()
        if found.cause in ("changed-outside", "applied-elsewhere")
        else None,
        severity=found.severity,
        severity_reason=found.severity_reason,
    )


def other_stacks(values: FindingValues) -> set[str]:
    return {part.reveal()[0] for part in (*values.explanation, *values.fix) if isinstance(part, ForeignName)}


def owner_of(record: FindingRecord) -> ResourceName | None:
    if record.owner is None:
        return None
    return ForeignName(*record.owner) if record.owner[0] else record.owner[1]


def load_details(store: Store, records: list[FindingRecord], of_open: Container[str] = ()) -> dict[str, FindingValues]:
    """Returns the values of each record, by the name of their blob. Those `of_open` findings stay in memory."""
    names = {record.detail for record in records}
    found = {name: known for name in names if name in of_open and (known := store.details.get(name))}
    for key, blob in store.blobs.get_present(map(bytes.fromhex, names - found.keys())).items():
        values = found[key.hex()] = unpacked_detail(blob)
        if key.hex() in of_open:
            store.details.put(key.hex(), values, len(blob))
    return {name: found.get(name, _PRUNED) for name in names}


def _packed(text: Text) -> Value:
    return [_packed_part(part) for part in text]


def _packed_part(part: Part) -> Value:
    return part if isinstance(part, str) else [part.value] if isinstance(part, Quote) else list(part.reveal())


def _packed_remedy(remedy: ProposedRemedy) -> Value:
    condition = remedy.condition if isinstance(remedy.condition, str) else _packed(remedy.condition)
    return asdict(remedy) | {
        "address": _packed_part(remedy.address),
        "condition": condition,
        "note": _packed(remedy.note),
    }


def _unpacked(text: list[Any]) -> Text:
    return tuple(map(_unpacked_part, text))


def _unpacked_part(part: Any) -> Part:
    return part if isinstance(part, str) else Quote(part[0]) if len(part) == 1 else ForeignName(*part)


def _unpacked_remedy(fields: dict[str, Any]) -> ProposedRemedy:
    condition = fields["condition"] if isinstance(fields["condition"], str) else _unpacked(fields["condition"])
    fields |= {"address": _unpacked_part(fields["address"]), "condition": condition, "note": _unpacked(fields["note"])}
    return ProposedRemedy(**fields)


def _with_typed_aliases(text: Text) -> Iterator[Part]:
    for part in text:
        if isinstance(part, str) and (found := _PLAIN_ALIAS.fullmatch(part)):
            yield from (found[1], ForeignName(found[2], found[3]), found[4])
        else:
            yield part


def unpacked_detail(blob: bytes) -> FindingValues:
    fields = cast(dict[str, Any], unpack_value(blob))
    remedies = [_unpacked_remedy(it) for it in fields.get("remedies", ())]
    texts = {name: _unpacked(fields[name]) for name in ("explanation", "fix")}
    if "remedies" not in fields:
        texts["explanation"] = tuple(_with_typed_aliases(texts["explanation"]))
    fields |= {**texts, "remedies": remedies}
    return FindingValues(**fields)
