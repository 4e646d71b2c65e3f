"""What tried fixes change in a finding as it is shown: its patch, its certainty and its advice."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from store.contract.fixes import ProvedPatch, RefutedRemedy
from store.drift.findings import FindingValues
from store.drift.remedies import advice
from store.drift.rules.conclusion import GUESS
from store.events.envelope import iso
from store.events.tracked_findings import TriedFix
from store.events.types import FindingRecord
from store.service.store import Store
from store.service.stored.fix_details import load_fix, remedy_ids
from store.terraform.patch_redaction import PatchRedactor
from store.terraform.plan import Resource
from store.terraform.schema import Schemas
from store.values.model import has_sensitive
from store.values.redaction import Redactor

_NOTHING_LEFT = ("A plan refuted each remedy that driftlog had for this, so it has none to advise.",)


class TriedFixes:
    """These are the results that fit one record's values. Any other result is out of date, and is left out."""

    def __init__(
        self, store: Store, record: FindingRecord, values: FindingValues, results: Mapping[str, TriedFix]
    ) -> None:
        self._store, self._record = store, record
        ids = remedy_ids(store, record, values)
        fitting = [results[it] for it in dict.fromkeys(ids) if it in results]
        self._refuted = {it.fix.remedy: it for it in fitting if not it.proved}
        # Remedies are listed best first.
        self._proved = next((it for it in fitting if it.proved), None)
        self.advised_ids = [it for it in ids if it not in self._refuted]
        if self._refuted:
            remedies = [it for known, it in zip(ids, values.remedies, strict=True) if known not in self._refuted]
            values = replace(values, remedies=remedies, fix=advice(remedies) or _NOTHING_LEFT)
        if self._proved:
            stated = (it for it in values.explanation if not (isinstance(it, str) and it.startswith(GUESS)))
            values = replace(values, explanation=tuple(stated))
        self.values = values

    def shown(self, redactor: Redactor, schemas: Schemas) -> tuple[ProvedPatch | None, list[RefutedRemedy]]:
        if not (self._proved or self._refuted):
            return None, []
        values = self.values
        is_secret = redactor.hides_together([values.before, values.after, *values.trail.values()])
        hiding = PatchRedactor(redactor, _is_sensitive_in(self._record, schemas), of_a_secret=is_secret)
        refuted = [
            RefutedRemedy(
                remedy=it.fix.remedy,
                action=it.fix.action,
                reason=hiding.words(load_fix(self._store, it).reason),
                time=iso(it.time),
            )
            for it in self._refuted.values()
        ]
        return self._patch(self._proved, hiding) if self._proved else None, refuted

    def _patch(self, proved: TriedFix, hiding: PatchRedactor) -> ProvedPatch:
        detail = load_fix(self._store, proved)
        diff = hiding.diff(detail.patch)
        return ProvedPatch(
            remedy=proved.fix.remedy,
            action=proved.fix.action,
            diff=diff,
            redacted=diff != detail.patch,
            summary=hiding.words(detail.reason),
            command=f"driftlog fix {self._record.id} --write",
            commit=proved.fix.commit,
            time=iso(proved.time),
        )


def _is_sensitive_in(record: FindingRecord, schemas: Schemas) -> Callable[[str], bool]:
    """A short secret cannot be found by its value, but the schema knows its argument."""
    resource = Resource(address="", type=record.resource_type, mode="managed", provider_name=record.provider)
    return lambda argument: has_sensitive(resource.typed({argument: "text"}, schemas))
