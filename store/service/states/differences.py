"""Where two values differ, in a form that may be shown."""

from store.service.fields import Json
from store.values.diff import Difference, Typed, diff
from store.values.model import Value, mark
from store.values.paths import render_path
from store.values.redaction import Redactor


def shown_differences(before: Value, after: Value, shape: Typed | None, redactor: Redactor) -> list[Json]:
    return [_shown(difference, redactor) for difference in diff(before, after, shape)]


def _shown(difference: Difference, redactor: Redactor) -> Json:
    before, after = difference.before, difference.after
    if redactor.hides_together([before, after]):
        before, after = mark(before), mark(after)
    return {
        "path": redactor.address(render_path(difference.path)),
        "before": redactor.value(before),
        "after": redactor.value(after),
    }
