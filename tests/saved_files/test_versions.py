"""Files that real releases wrote for `versions/config`, with the providers null 3.1.0 and local 2.1.0.

`empty` follows the first apply, which left `state` and `shown`. `deleted` follows the removal of the file, and
`tainted` a `taint`. `applied` and `replan` set `volatile`.
"""

import json
from pathlib import Path

import pytest

from store.drift.offline import Files, caveats, judge_files
from store.terraform.instance import read_instance
from store.terraform.plan import read_plan
from store.terraform.plan_secrets import plan_secrets
from store.terraform.schema import Schemas
from store.terraform.state import OUTPUTS, read_state_copy
from tests.support.files import plan, state

VERSIONS = Path(__file__).parent / "versions"
NOTE, FOLLOWER, INNER = 'local_file.note["a.b"]', "null_resource.follower[0]", "module.part.null_resource.inner"


@pytest.fixture(params=["0.12.31", "0.13.7", "1.3.9"])
def file(request):
    return lambda name: (VERSIONS / request.param / name).read_bytes()


def instances(body, schemas=None):
    pieces = (it for it in read_state_copy(body)[1].pieces if it.who != OUTPUTS)
    return {it.who.address: read_instance(it.who, bytes(it.body), schemas or Schemas()) for it in pieces}


def explained(body, applied, stored=None):
    files = Files(read_plan(body), read_plan(applied), state=stored and instances(stored))
    return [it for it in judge_files(files).findings.shown if not it.address.startswith("output.")]


@pytest.mark.sqlite_only
def test_uploads_get_the_same_verdicts(wire, file):
    def send(name):
        reply = wire.daemon.post("/v1/plans", file(name), stack=wire.name, config="1")
        return reply["verdict"], [(it["address"], it["cause"]) for it in reply["findings"]]

    assert send("empty.json") == ("converged", [])
    assert send("deleted.json") == ("external-drift", [(NOTE, "deleted-outside")])
    assert send("empty.json") == ("converged", [])


def test_a_replacement_is_traced_to_its_root(file):
    found = explained(file("replan.json"), file("applied.json"))
    assert {(it.address, it.path, it.cause, it.replaces, it.source) for it in found} == {
        ("null_resource.clock", "triggers", "volatile-value", True, None),
        (FOLLOWER, "triggers", "knock-on", True, "null_resource.clock.id"),
        (INNER, "triggers", "knock-on", True, "null_resource.clock.id"),
    }


def test_the_state_shows_a_deletion(file):
    (found,) = explained(file("deleted.json"), file("empty.json"), file("state.tfstate"))
    assert (found.address, found.cause) == (NOTE, "deleted-outside")


def test_a_taint_is_not_blamed_on_the_provider(file):
    (found,) = explained(file("tainted.json"), file("empty.json"))
    assert found.address == FOLLOWER and "is tainted" in found.explanation[0]


@pytest.mark.parametrize("name", ["state.tfstate", "shown.json"])
def test_both_forms_of_a_state_have_whole_addresses_and_their_schema(file, name):
    found = instances(file(name), Schemas.read(file("schema.json")))
    assert found.keys() == {NOTE, FOLLOWER, INNER, "null_resource.clock", "module.part.data.null_data_source.fixed"}
    assert "made-up-content" not in repr(found[NOTE])


def test_secrets_without_marks_are_known(file):
    secrets = plan_secrets(read_plan(file("empty.json")), Schemas.read(file("schema.json")))
    assert secrets == {"made-up-secret", "made-up-content"}


@pytest.mark.parametrize(
    ("stored", "before", "after", "cause"),
    [(None, 2, 1, "changed-outside"), (1, 2, 1, "changed-outside"), (1, 1, 2, "unexplained")],
)
def test_without_a_list_of_drift_the_state_says_which_side_moved(stored, before, after, cause):
    old = {"terraform_version": "0.14.11"}
    empty = plan({"a": {"size": 1}}, {"a": {"size": 1}}, **old)
    old["configuration"] = json.loads(empty)["configuration"]
    moved = plan({"a": {"size": before}}, {"a": {"size": after}}, **old)
    assert [it.cause for it in explained(moved, empty, stored and state(1, {"a": {"size": stored}}))] == [cause]
    assert "lists no drift" in " ".join(caveats(Files(read_plan(moved))))
