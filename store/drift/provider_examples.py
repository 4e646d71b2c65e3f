"""Running a provider file's examples through the judge."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec import UNSET
from msgspec.structs import replace

from store.drift.evidence import ApplyRecord, Evidence
from store.drift.findings import Diagnosis, SuppressedChange
from store.drift.judge import judge
from store.drift.providers.entries import (
    NO_FINDING,
    Attachment,
    AttributeEntry,
    Conflict,
    Entry,
    Example,
    ProviderFile,
    WordList,
)
from store.drift.providers.knowledge import Knowledge, paired, shipped
from store.drift.providers.patterns import Names, Pattern
from store.drift.verdicts import Situation
from store.errors import SetupError
from store.terraform.plan import Plan, read_plan
from store.terraform.schema import Schemas
from store.terraform.stream import ApplyLog, Diagnostic
from store.terraform.unmarked import UnmarkedSecrets
from store.values.paths import render_path

_Attributes = dict[str, Any]
_Said = tuple[list[Diagnosis], list[SuppressedChange]]
_encode = msgspec.json.Encoder(decimal_format="number").encode
_USER, _SHARED = "example_user.this", "shared"


def failing_examples(name: str, provider_file: ProviderFile) -> Iterator[str]:
    """Yield a line for each example that gets the wrong answer, or gets the right one without its entry."""
    knowledge = Knowledge({name: provider_file})
    for entry in provider_file.entries:
        for number, example in enumerate(entry.examples, 1):
            for word in entry.words if isinstance(entry, WordList) else [""]:
                try:
                    failure = _failure(entry, _with_word(example, word), provider_file, knowledge)
                except SetupError as error:
                    failure = str(error)
                if failure:
                    yield f"{name}: {_title(entry)}, example {number}{word and f' with {word}'}: {failure}"


def _title(entry: Entry) -> str:
    if isinstance(entry, AttributeEntry):
        return f"{entry.patterns[0]} ({entry.fact})"
    if isinstance(entry, Attachment):
        return f"{entry.child} in {entry.parent}"
    return " and ".join(entry.between) if isinstance(entry, Conflict) else f"the guess {getattr(entry, 'name', '')}"


def _with_word(example: Example, word: str) -> Example:
    def filled(value: Any) -> Any:
        if isinstance(value, dict):
            return {filled(name): filled(member) for name, member in value.items()}
        if isinstance(value, list):
            return [filled(element) for element in value]
        return value.replace("{word}", word) if isinstance(value, str) else value

    return replace(example, **filled(msgspec.structs.asdict(example)))


def _failure(entry: Entry, example: Example, provider_file: ProviderFile, knowledge: Knowledge) -> str | None:
    scene = _scene(entry, example)
    said = _judged(scene, example, shipped() if isinstance(entry, WordList) else knowledge)
    causes: set[str] = {it.cause for it in said[0] if it.address in (scene.address, _USER)} or {NO_FINDING}
    if causes != {example.expect}:
        rules = ", ".join(sorted({it.rule for it in said[0]} | {it.rule for it in said[1]}))
        return f"expected {example.expect}, but got {' and '.join(sorted(causes))} (by {rules or 'no rule'})"
    rated = {it.severity: it.severity_reason for it in said[0] if it.address in (scene.address, _USER)}
    if example.severity and set(rated) != {example.severity}:
        got = " and ".join(f"{severity} ({reason})" for severity, reason in rated.items())
        return f"expected the severity {example.severity}, but got {got}"
    if isinstance(entry, WordList):
        return None
    tables = ("attribute", "attachment", "conflict")
    others = {table: tuple(it for it in getattr(provider_file, table) if it is not entry) for table in tables}
    if _judged(scene, example, Knowledge({"": ProviderFile(**others)})) == said:
        return "the answer is the same without the entry, so the example does not test it"
    return None


@dataclass
class _ExampleResources:
    """An example is about one resource, and may need a second."""

    type: str
    names: Names
    attributes: _Attributes
    other_type: str = ""
    other: _Attributes | None = None
    # What the entry states, which decides how the plan comes to have work.
    fact: str = ""

    @property
    def address(self) -> str:
        return f"{self.type}.this"

    def holding(self, value: Any) -> _Attributes:
        return _with(self.attributes, self.names, None if value is UNSET else value) if self.names else self.attributes


def _scene(entry: Entry, example: Example) -> _ExampleResources:
    default = entry.patterns[0] if isinstance(entry, AttributeEntry) else ""
    default = (
        entry.parent if isinstance(entry, Attachment) else entry.between[0] if isinstance(entry, Conflict) else default
    )
    place = _concrete(example.at or default)
    scene = _ExampleResources(place.type, place.names, {"id": "id-1"} | example.resource)
    if isinstance(entry, AttributeEntry):
        scene.attributes, scene.fact = _meeting(entry, scene.attributes), entry.fact
    elif isinstance(entry, Attachment):
        child = Pattern.parse(entry.child)
        scene.other_type, scene.other = _type_like(child.type), _meeting(entry, {"id": "id-2"} | example.other)
        _join(scene, [(entry.parent_key or "id", ".".join(child.names)), *(it[::-1] for it in paired(entry.same))])
    elif isinstance(entry, Conflict):
        scene.other_type, scene.other = _type_like(Pattern.parse(entry.between[1]).type), {"id": "id-2"} | example.other
        _join(scene, paired([*entry.same, *entry.prefix]))
    return scene


def _concrete(text: str) -> Pattern:
    if "*" in text or "?" in text:
        raise SetupError(f"{text} is a glob, so the example needs `at` with a real type and path")
    return Pattern.parse(text)


def _type_like(glob: str) -> str:
    return glob.replace("*", "").replace("?", "x")


def _meeting(entry: AttributeEntry | Attachment, attributes: _Attributes) -> _Attributes:
    wanted = {path: it[0] if isinstance(it, list) else it for path, it in entry.when.items()}
    for path, value in (dict.fromkeys(entry.when_set, _SHARED) | wanted).items():
        attributes = attributes if _get(attributes, path) is not None else _with(attributes, path.split("."), value)
    return attributes


def _join(scene: _ExampleResources, pairs: list[tuple[str, str]]) -> None:
    """Give both resources the same value for the attributes that join them, unless the example gives its own."""
    for mine, theirs in pairs:
        ours, other = _get(scene.attributes, mine), _get(scene.other, theirs)
        if ours is None:
            scene.attributes = _with(scene.attributes, mine.split("."), _SHARED if other is None else other)
        if other is None:
            scene.other = _with(scene.other, theirs.split("."), _SHARED if ours is None else ours)


def _get(value: Any, path: str) -> Any:
    for name in path.split("."):
        value = value[0] if isinstance(value, list) and value else value
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _with(value: Any, names: Names | list[str], leaf: Any) -> Any:
    if not names:
        return leaf
    if isinstance(value, list) and value:
        return [_with(value[0], names, leaf), *value[1:]]
    members = value if isinstance(value, dict) else {}
    return members | {names[0]: _with(members.get(names[0]), names[1:], leaf)}


def _judged(scene: _ExampleResources, example: Example, knowledge: Knowledge) -> _Said:
    applied, replan, clean = _read_again(scene, example) if scene.type.startswith("data.") else _history(scene, example)
    settled = example.is_silent or example.history == "later"
    log = _inconsistent_result(scene) if example.expect == "plan-mismatch" else None
    evidence = Evidence(
        replan,
        Schemas(unmarked=UnmarkedSecrets(knowledge.sensitive_paths)),
        [ApplyRecord(1, applied, log, succeeded=log is None)],
        converged=clean if settled else None,
        previous=clean if settled else applied,
        previous_position=2 if settled else 0,
        applied_since_previous=not settled,
        knowledge=knowledge,
    )
    judgement = judge(
        Situation(empty=replan.empty, follows="failed apply" if log else "empty plan" if settled else "apply"), evidence
    )
    if judgement.failures:
        raise judgement.failures[0].error
    return judgement.findings.shown, judgement.suppressed


def _inconsistent_result(scene: _ExampleResources) -> ApplyLog:
    detail = (
        f"When applying changes to {scene.address}, it produced an unexpected new value: .{render_path(scene.names)}:"
    )
    return ApplyLog("failed", errors=[Diagnostic("error", "Provider produced inconsistent result after apply", detail)])


def _history(scene: _ExampleResources, example: Example) -> tuple[Plan, Plan, Plan]:
    """Build the plan that was applied, the plan to judge, and a clean plan that may have come between."""
    old, new = (example.was, example.now) if example.is_silent else (example.configured, example.remote)
    wanted, found, address = scene.holding(old), scene.holding(new) if scene.names else None, scene.address
    others = [(f"{scene.other_type}.other", scene.other)] if scene.other else []
    made, kept = ([_change(it, before and value, value) for it, value in others] for before in (None, True))
    # What no plan undoes is either ignored or left unset, and an attached resource's parent leaves it unset.
    written = scene.attributes if example.is_silent and (scene.other or old in (UNSET, [], {}, "")) else wanted
    if example.is_silent and written is scene.attributes and scene.names and not scene.other:
        written = {scene.names[0]: {}} | written
    applied = _plan(
        [_change(address, found if example.history == "update" else None, wanted), *made], {address: written}
    )
    change = _change(address, found, found if example.is_silent else wanted)
    if not example.is_silent and (found == wanted or (scene.fact == "renews" and scene.names)):
        change["change"] |= {"after": found} | {"actions": ["delete", "create"], "replace_paths": [list(scene.names)]}
    drifts = example.is_silent or example.history == "later" or found is None or bool(scene.other)
    drifts = drifts or (scene.fact in ("grants", "protects") and example.expect == "changed-outside")
    drift = [_change(address, wanted, found)] if drifts and not (scene.fact == "renews" and scene.names) else []
    clean = _plan([_change(address, wanted, wanted), *kept], {address: written})
    return applied, _plan([change, *kept], {address: written}, drift), clean


def _read_again(scene: _ExampleResources, example: Example) -> tuple[Plan, Plan, Plan]:
    """Build a history in which a resource is set from a data source that gives another value at its next read."""
    old, new = (example.was, example.now) if example.is_silent else (example.configured, example.remote)
    reference = {"references": [".".join((scene.address, *scene.names)), scene.address]}

    def plan(before: Any, after: Any) -> Plan:
        change = _change(_USER, None if before is UNSET else {"value": before}, {"value": after})
        return _plan([change], {}, expressions={"value": reference}, data=(scene.address, scene.holding(after)))

    return plan(UNSET, old), plan(old, new), plan(old, old)


def _who(address: str) -> _Attributes:
    return {"address": address, "type": address.split(".")[-2], "mode": "data" if address[:5] == "data." else "managed"}


def _change(address: str, before: Any, after: Any) -> _Attributes:
    action = "create" if before is None else "delete" if after is None else "no-op" if before == after else "update"
    return _who(address) | {"change": {"actions": [action], "before": before, "after": after}}


def _plan(
    changes: list[_Attributes],
    written: dict[str, _Attributes],
    drift: list[_Attributes] | None = None,
    expressions: _Attributes | None = None,
    data: tuple[str, _Attributes] | None = None,
) -> Plan:
    def configured(change: _Attributes) -> _Attributes:
        values = written.get(change["address"], change["change"]["after"])
        constants = {name: {"constant_value": it} for name, it in values.items() if name != "id" and it is not None}
        return {"address": change["address"], "expressions": expressions or constants}

    prior = [_who(it["address"]) | {"values": it["change"]["before"]} for it in changes if it["change"]["before"]]
    prior += [_who(data[0]) | {"values": data[1]}] if data else []
    document = {
        "format_version": "1.2",
        "resource_changes": changes,
        "resource_drift": drift,
        "prior_state": {"values": {"root_module": {"resources": prior}}},
        "configuration": {"root_module": {"resources": list(map(configured, changes))}},
    }
    return read_plan(_encode(document))
