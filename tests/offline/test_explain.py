import gzip
import json
import subprocess
import sys

import pytest

from store.cli.findings.inputs import read_input
from store.errors import TooLargeError
from tests.support.files import CASES, plan, state

LATE = CASES / "late-computed"
REPLAN, APPLIED = LATE / "05-plan.json", LATE / "02-plan.json"
SECRET = "Correct-Horse-Battery"
OPTIONS = {"plan": "--applied", "apply": "--apply-log", "state": "--state", "schema": "--schema"}


def first_replans():
    """Each one-stack case's first plan that follows its only apply, with the files before it."""
    for case in sorted(CASES.glob("*/case.json")):
        steps, files = json.loads(case.read_text())["steps"], {}
        for step in steps if len({it["stack"] for it in steps}) == 1 else ():
            if step["send"] == "plan" and "--apply-log" in files:
                if step["verdict"] in ("converged", "not-converged", "apply-failed"):
                    yield pytest.param(case.parent / step["file"], files, step.get("findings", []), id=case.parent.name)
                break
            files[OPTIONS[step["send"]]] = case.parent / step["file"]


@pytest.mark.parametrize(("replan", "files", "expected"), list(first_replans()))
def test_recorded_cases_get_their_causes(run, replan, files, expected):
    # A pipeline that keeps no log reports only the apply's status.
    files = {option: path for option, path in files.items() if path.stat().st_size}
    found = json.loads(run("explain", replan, *(it for pair in files.items() for it in pair), "--json"))["findings"]
    assert bool(found) == bool(expected)
    for wanted in (it for it in expected if not it.get("optional")):
        assert {it["cause"] for it in found if it["address"] == wanted["address"]} & set(wanted["cause"])


def test_one_plan_says_what_would_prove_more(run):
    alone = run("explain", REPLAN)
    assert "unexplained" in alone
    assert "add --applied" in alone
    both = run("explain", REPLAN, "--applied", APPLIED, "--markdown")
    assert "`lab_setting.b.value`: late-computed" in both
    assert "--applied" not in both


def test_the_source_gives_file_and_line(run):
    reply = json.loads(run("explain", REPLAN, "--applied", APPLIED, "--source", LATE / "config", "--json"))
    assert reply["findings"][0]["location"].startswith("main.tf:")


@pytest.mark.parametrize(
    "saved",
    [
        gzip.compress,
        lambda body: body.decode().encode("utf-16"),
        lambda body: gzip.compress(body.decode().encode("utf-8-sig")),
        lambda body: b"[command]terraform show -json\n" + body + b"\n::debug::exitcode: 0\n",
    ],
)
def test_a_plan_as_people_save_it(run, saved):
    assert run("explain", "-", "--json", stdin=saved(REPLAN.read_bytes())) == run("explain", REPLAN, "--json")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([LATE / "04-state.tfstate"], "04-state.tfstate: this is a state, not a plan"),
        ([REPLAN, "--schema", APPLIED], "02-plan.json: this is a plan in JSON, not a provider schema"),
        ([REPLAN, "--applied", REPLAN], "the plan to explain itself"),
        ([LATE / "none.json"], "none.json: No such file"),
        (["-"], "standard input: this file starts as gzip but is cut off"),
        (["-", "--applied", "-"], "Only one file"),
    ],
)
def test_a_wrong_file_is_named(run, arguments, said):
    assert said in run("explain", *arguments, expect=1, stdin=gzip.compress(b"{}" * 99)[:-9])


def test_swapped_plans_are_refused(run, tmp_path):
    (tmp_path / "later").write_bytes(plan({}, {"a": {}}, timestamp="2025-01-02T00:00:00Z"))
    earlier = plan({}, {"a": {}}, timestamp="2025-01-01T00:00:00Z")
    assert "swapped" in run("explain", "-", "--applied", tmp_path / "later", stdin=earlier, expect=1)


def test_gzip_is_bounded(tmp_path):
    (tmp_path / "big").write_bytes(gzip.compress(bytes(3 * 2**20)))
    with pytest.raises(TooLargeError, match="limit of 1 MB"):
        read_input(str(tmp_path / "big"), len, 2**20)


@pytest.mark.parametrize("form", [[], ["--json"], ["--markdown"]])
def test_a_secret_that_only_the_state_marks_is_hidden(run, tmp_path, form):
    (tmp_path / "state").write_bytes(state(1, {"db": {"password": SECRET}}, sensitive=["password"]))
    body = plan({"a": {"url": "none"}}, {"a": {"url": f"db://{SECRET}@host"}})
    assert SECRET in run("explain", "-", *form, stdin=body)
    assert SECRET not in run("explain", "-", "--state", tmp_path / "state", *form, stdin=body)


def test_none_of_the_server_is_imported():
    server = {"aiohttp", "sqlalchemy", "alembic", "psycopg", "store.service"}
    code = f"import sys; from store.cli.findings import explain, inspect; print(sorted({server} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout.strip() == b"[]"
