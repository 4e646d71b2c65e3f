"""Which of a check's findings to prove a patch for. A proof costs several plans, so it is not repeated for nothing."""

import time
from pathlib import Path

import msgspec

from store import private_files
from store.contract.findings import Finding

# A plan may have failed or been stopped, so a finding that got no patch has another try.
RETRY_SECONDS = 86400


class FixAttempts:
    """A note in the work folder holds when each remedy of the open findings was last tried on this source."""

    def __init__(self, note: Path, source: str) -> None:
        self._note, self._source = note, source

    def claim(self, findings: list[Finding]) -> set[str]:
        """Return the IDs of the findings that are due, and note them at once: a proof may never come to an end."""
        now, earlier = time.time(), self._read()
        due, times = set[str](), dict[str, float]()
        # The alert of a proof is not sent for an unconfirmed finding, and would be lost.
        for finding in (it for it in findings if it.status == "open" and it.confirmed):
            keys = [f"{self._source} {finding.returns} {remedy.id}" for remedy in finding.remedies]
            if earlier is None and finding.patch:
                last = now  # Another watcher proved it, or this one starts with an empty work folder each time.
            else:
                last = min(((earlier or {}).get(key, 0) for key in keys), default=now)
            if not last or (not finding.patch and now - last > RETRY_SECONDS):
                due.add(finding.id)
            times |= dict.fromkeys(keys, now if finding.id in due else last)
        if times != earlier:
            private_files.write(self._note, msgspec.json.encode(times))
        return due

    def _read(self) -> dict[str, float] | None:
        try:
            return msgspec.json.decode(self._note.read_bytes(), type=dict[str, float])
        except (FileNotFoundError, msgspec.DecodeError):
            return None
