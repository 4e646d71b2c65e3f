"""Times each rule at the usual size and at ten times that. Exits 1 if one grows much faster than its input."""

import gc
import json
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial

from benchmarks.growth.copies import with_copies
from store.drift.evidence import Evidence
from store.values.model import Value
from tests.drift import histories
from tests.drift.test_followed_advice import parted_grants
from tests.drift.test_rules import ID, NOISE, PLANNED, after_clean

RESOURCES, MEMBERS = 100, 300
# Ten would be linear. The rest is room for noise and for the processor's caches; quadratic would be a hundred.
MAX_GROWTH = 20


def _block(number: int, word: str) -> Value:
    return {"port": number, "cidr_blocks": [f"10.{number // 256}.{number % 256}.0/24"], "description": word}


def _policy(count: int, word: str) -> Value:
    statements = [{"Effect": "Allow", "Action": f"s3:{word}", "Resource": f"arn:aws:s3:::b{it}"} for it in range(count)]
    return json.dumps({"Version": "2012-10-17", "Statement": statements})


# Every member differs between two words.
VALUES: dict[str, Callable[[int, str], Value]] = {
    "map": lambda count, word: {f"key{it}": f"{word}{it}" for it in range(count)},
    "list": lambda count, word: [f"{word}{it}" for it in range(count)],
    "blocks": lambda count, word: [_block(it, word) for it in range(count)],
    "policy": _policy,
    "lines": lambda count, word: "\n".join(f"key{it}: {word}" for it in range(count)),
}


def _wide(value: Callable[[int, str], Value], count: int, *, drifted: bool) -> Evidence:
    found, wanted = {"v": value(count, "Get")}, {"v": value(count, "Put")}
    if not drifted:
        return histories.created(found, wanted)
    drift = histories.entry(histories.THING, ID | wanted, ID | found)
    return after_clean(histories.entry(histories.THING, ID | found, ID | wanted), drift=[drift])


def _subjects() -> Iterator[tuple[str, str | None, Callable[[int], Evidence], int]]:
    for rule, history in (*(it[:2] for it in PLANNED), *NOISE.items()):
        yield rule, rule, partial(with_copies, history), RESOURCES
    yield "grants of one role", "just-parted", partial(with_copies, parted_grants(["b"]), own=["objects"]), RESOURCES
    for name, value in VALUES.items():
        yield f"a wide {name}, created", None, partial(_wide, value, drifted=False), MEMBERS
        yield f"a wide {name}, drifted", None, partial(_wide, value, drifted=True), MEMBERS


def _seconds(make: Callable[[int], Evidence], size: int, rule: str | None) -> float:
    history = make(size)
    history.schemas.values.clear()
    gc.collect()
    started = time.process_time()
    judgement = histories.judged(history)
    spent = time.process_time() - started
    rules = [it.rule for it in (*judgement.findings.shown, *judgement.suppressed)]
    assert rule is None or rules.count(rule) >= size, f"{rule} decided only {rules.count(rule)} of {size} copies"
    return spent


def main() -> None:
    gc.disable()  # As in a worker.
    worst = 0.0
    for name, rule, make, size in _subjects():
        small, large = map(
            min, zip(*([_seconds(make, it, rule) for it in (size, 10 * size)] for _ in range(3)), strict=True)
        )
        print(f"{name:28} {1000 * small:7.1f} ms {1000 * large:8.1f} ms {large / small:5.1f}x", flush=True)
        worst = max(worst, large / small)
    sys.exit(worst > MAX_GROWTH)


if __name__ == "__main__":
    main()
