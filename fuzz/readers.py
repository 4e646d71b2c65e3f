"""atheris on one reader: `python -m fuzz.readers TARGET [libFuzzer options]`. Only a DriftlogError may escape."""

import random
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris

from fuzz.mutation import mutated

with atheris.instrument_imports(include=["store"]):
    from store.drift.evidence import ApplyRecord, Evidence
    from store.drift.judge import judge
    from store.drift.verdicts import Situation
    from store.errors import DriftlogError
    from store.terraform.dump_types import TypeIndex
    from store.terraform.dumps import dump_name, read_dump
    from store.terraform.instance import read_instance, read_outputs
    from store.terraform.plan import read_plan
    from store.terraform.plan_secrets import plan_secrets
    from store.terraform.schema import Schemas
    from store.terraform.source_reader import read_file
    from store.terraform.state import OUTPUTS, read_state_copy, split_state, with_header
    from store.terraform.stream import read_apply
    from store.values.codec import pack_value
    from store.values.secrets import SecretMatcher, secrets_in

CASES = Path(__file__).parent.parent / "tests" / "cases"
LARGEST_SEED = 30_000
SCHEMA = (CASES / "late-computed/schema.json").read_bytes()
SCHEMAS, TYPES = Schemas.read(SCHEMA), TypeIndex(SCHEMA)
EARLIER = read_plan((CASES / "late-computed/02-plan.json").read_bytes())


def state(body):
    try:
        split = split_state(body)
    except DriftlogError as error:
        raise AssertionError("the backend must store any state") from error
    pieces = b"" if split.whole else b"".join(piece.glue + bytes(piece.body) for piece in split.pieces)
    assert pieces + split.tail == body
    for piece in split.pieces:
        raw = bytes(piece.body)
        with suppress(DriftlogError):
            value = read_outputs(raw) if piece.who == OUTPUTS else read_instance(piece.who, raw, SCHEMAS).value
            SecretMatcher(secrets_in(value))
            pack_value(value)
    with_header(body, 7, "lineage")
    read_state_copy(body)


def plan(body):
    read = read_plan(body)
    SecretMatcher(plan_secrets(read, SCHEMAS))
    for applied in (EARLIER, read):
        evidence = Evidence(read, SCHEMAS, [ApplyRecord(1, applied, succeeded=True)], previous=EARLIER)
        # The judge outlives a rule that raises, but that is still a fault.
        for failure in judge(Situation(read.empty, "apply"), evidence).failures:
            raise failure.error


def schema(body):
    for provider in Schemas.read(body).providers.values():
        for name in provider.type_names():
            provider.shape("managed", name).holds_sensitive()
    TypeIndex(body)


def source(body):
    read_file("main.tf.json" if body.startswith(b"{") else "main.tf", body)


def dump(body):
    TYPES.restored(read_dump(dump_name("1_PlanResourceChange_Response_PlannedState.msgpack"), body))


TARGETS = {
    "state": (state, "*/*.tfstate"),
    "plan": (plan, "*/*-plan.json"),
    "apply": (read_apply, "*/*-apply.jsonl"),
    "schema": (schema, "*/schema.json"),
    "source": (source, "*/config/**/*.tf"),
    "dump": (dump, "*/dumps/*.msgpack"),
}


def main(name, *options):
    read, seeds = TARGETS[name]

    def check(body):
        with suppress(DriftlogError):
            read(body)

    def mutate(body, longest, seed):
        if seed % 4:
            with suppress(ValueError, RecursionError):
                return mutated(body, random.Random(seed), lines=name == "apply")[:longest]
        return atheris.Mutate(body, longest)

    corpus = Path(tempfile.mkdtemp(prefix=f"driftlog-fuzz-{name}-"))
    for number, seed in enumerate(it for it in CASES.glob(seeds) if it.stat().st_size < LARGEST_SEED):
        (corpus / str(number)).write_bytes(seed.read_bytes())
    if name == "source":
        (corpus / "json").write_text('{"resource":{"a":{"b":{"c":"${d.e}","lifecycle":{"ignore_changes":["c"]}}}}}')
    defaults = [f"-max_len={2 * LARGEST_SEED}", "-timeout=20", f"-artifact_prefix={corpus}/"]
    atheris.Setup([sys.argv[0], str(corpus), *defaults, *options], check, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
