"""Text as people save and type it: files in any editor's encoding, lengths of time, and patterns of folders."""

import json
import re
from datetime import timedelta
from fnmatch import fnmatchcase

# Added to today or taken from it, this is still a date.
MAX_DURATION = timedelta(weeks=100_000)
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_DURATION = re.compile(r"(\d{1,9}(?:\.\d+)?)\s*([smhdw])")


def decode_text(content: bytes, errors: str = "strict") -> str:
    """Decodes UTF-8 or UTF-16, and drops a byte order mark. The detection suits any text that begins in ASCII."""
    return content.decode(json.detect_encoding(content), errors)


def parse_duration(text: str) -> timedelta | None:
    """Reads a number and a unit, such as `90d` or `1.5 h`. Any other text gives None."""
    if not (found := _DURATION.fullmatch(text.strip())):
        return None
    seconds = float(found[1]) * _SECONDS[found[2]]
    return timedelta(seconds=seconds) if seconds <= MAX_DURATION.total_seconds() else None


def path_matches(path: str, glob: str) -> bool:
    """Match a folder as a shell would. `*` stays within one name, and `**` is any number of folders."""
    names, reached = _names(path), {0}
    for part in _names(glob):
        if part == "**":
            reached = set(range(min(reached, default=len(names) + 1), len(names) + 1))
        else:
            reached = {
                at + 1 for at in reached if at < len(names) and (names[at] == part or fnmatchcase(names[at], part))
            }
    return len(names) in reached


def _names(path: str) -> list[str]:
    return [name for name in path.split("/") if name not in ("", ".")]
