"""A scan's inventory, as text and as Markdown."""

from collections.abc import Iterator

from store.cli.findings.markdown import MAX_LENGTH
from store.cli.text import counted, printable, styled, table
from store.drift.labels import cause_label
from store.scan.inventory import Inventory, Problem, StackResult
from store.scan.repository_file import FILE_NAME
from store.values import markdown
from store.values.paths import place_of

_NAMED = 3
_EXPLAINED = 5
_SUGGESTION = f"Check these rules, and add them to {FILE_NAME}. An empty list says that a stack takes none:"
_HEADER = ("Severity", "Cause", "What", "Stacks", "Where")


def summary(inventory: Inventory) -> str:
    checked = inventory.having("clean", "findings", "pending")
    parts = [
        (len(inventory.having("findings")), "with findings"),
        (sum(it.pending for it in checked), "with unapplied work"),
        (len(inventory.having("clean")), "clean"),
    ]
    said = ", ".join(f"{count} {what}" for count, what in parts if count)
    others = [
        (len(inventory.having("failed")), "could not be checked"),
        (len(inventory.having("no-state")), "passed over for having no state"),
        (len(inventory.having("archived")), "archived"),
        (sum(it.status == "muted" for stack in checked for it in stack.findings), "muted among the findings"),
    ]
    sentences = [f"Checked {counted(len(checked), 'stack')}{': ' if said else ''}{said}"]
    return ". ".join([*sentences, *(f"{count} {what}" for count, what in others if count)]) + "."


def text_lines(inventory: Inventory) -> Iterator[str]:
    if inventory.problems:
        rows = [(number, *_row(it)) for number, it in enumerate(inventory.problems, 1)]
        yield from (table(("#", *(it.upper() for it in _HEADER)), rows), "")
    for number, problem in enumerate(inventory.problems[:_EXPLAINED], 1):
        first = problem.places[0]
        yield styled(f"{number}. {first.stack}: {place_of(first.address, first.path)}", bold=True)
        yield from (f"   {printable(it)}" for it in (problem.explanation, problem.fix and f"Fix: {problem.fix}") if it)
        yield ""
    if pending := _pending(inventory):
        yield styled("Work that is not applied, and that no drift explains:", "yellow", bold=True)
        yield from (f"  {styled(name, bold=True)}  {printable(work)}" for name, work in pending)
        yield ""
    if failures := _failures(inventory):
        yield styled("Could not be checked:", "red", bold=True)
        for reason, names in failures.items():
            yield from (f"  {styled(_few(names, 10), bold=True)}", f"    {printable(reason)}")
        yield ""
    if rules := _rules(inventory):
        yield from (_SUGGESTION, "", *map(printable, rules.splitlines()), "")
    yield styled(summary(inventory), bold=True)


def markdown_text(inventory: Inventory) -> str:
    """What could not be checked comes first, so that no cut can make the rest look complete."""
    prose, parts = markdown.prose, ["### Drift inventory", summary(inventory)]
    failed = [f"- {prose(_few(names, 10))}: {prose(reason)}" for reason, names in _failures(inventory).items()]
    rows = markdown.table(_HEADER, ([prose(str(cell)) for cell in _row(it)] for it in inventory.problems)).splitlines()
    advice = [
        f"- {markdown.code(_what(it))}: {prose(' '.join(filter(None, [it.explanation, it.fix])))}"
        for it in inventory.problems[:_EXPLAINED]
    ]
    pending = [f"- {markdown.code(name)}: {prose(work)}" for name, work in _pending(inventory)]
    sections = [
        ("Could not be checked", failed),
        ("Findings, the worst first", rows if inventory.problems else []),
        ("The worst, explained", advice),
        ("Work that is not applied", pending),
    ]
    for title, lines in (it for it in sections if it[1]):
        kept, room = [], MAX_LENGTH // (2 if lines is rows else 7)
        for line in lines:
            room -= len(line) + 1
            kept += [line] * (room > 0)
        parts += [f"#### {title}", "\n".join(kept)]
        parts += [f"{len(lines) - len(kept)} more did not fit. `--json` has them all."] * (len(kept) < len(lines))
    return "\n\n".join(parts) + "\n"


def _row(problem: Problem) -> tuple[object, ...]:
    cause = cause_label(problem.cause, problem.certainty)
    return problem.severity, cause, _what(problem), len(problem.stacks), _few(problem.stacks, _NAMED)


def _what(problem: Problem) -> str:
    places = {place_of(it.address, it.path) for it in problem.places}
    what = places.pop() if len(places) == 1 else place_of(f"{problem.resource_type}.*", problem.attribute)
    return what + (f" (+{problem.knock_on} knock-on)" if problem.knock_on else "")


def _rules(inventory: Inventory) -> str:
    return "\n\n".join(dict.fromkeys(it.suggested_rule for it in inventory.stacks if it.suggested_rule))


def _pending(inventory: Inventory) -> list[tuple[str, str]]:
    return [(it.stack, _work(it)) for it in inventory.stacks if it.pending]


def _work(stack: StackResult) -> str:
    addresses = list(dict.fromkeys(it.address for it in stack.unapplied))
    return _few(addresses, _NAMED) or ", ".join(f"{count} to {action}" for action, count in stack.changes.items())


def _failures(inventory: Inventory) -> dict[str, list[str]]:
    """Expired credentials fail every stack alike, and are one row."""
    by_reason: dict[str, list[str]] = {}
    for stack in inventory.having("failed"):
        words = [stack.problem or ""]
        for error in stack.errors[:1]:
            where, detail = f" ({error.location})" if error.location else "", " ".join(error.detail.split())
            words += [
                f"{' '.join(error.summary.split()).rstrip('.')}{where}.",
                detail[:300] + "…" * (len(detail) > 300),
            ]
        by_reason.setdefault(" ".join(filter(None, words)), []).append(stack.stack)
    return by_reason


def _few(names: list[str], limit: int) -> str:
    return ", ".join(names[:limit]) + (f" and {len(names) - limit} more" if len(names) > limit else "")
