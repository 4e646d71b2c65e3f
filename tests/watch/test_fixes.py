"""A watch entry that asks for proved patches."""

import subprocess
import time

import pytest
from msgspec.structs import replace

from store.contract.findings import Finding, Remedy
from store.contract.fixes import ProvedPatch
from store.watch.fixes import RETRY_SECONDS, FixAttempts
from tests.support.programs import require
from tests.watch.support import STEADY, script

pytestmark = pytest.mark.sqlite_only

RESPELT = 'resource "lab_resource_group" "main" {\n  name = "main"\n  location = "West Europe"\n}\n'
OPEN = Finding(
    id="a", stack="s", address="x.a", path="p", cause="c", status="open", remedies=[Remedy(id="1", action="set")]
)
PATCHED = replace(
    OPEN, patch=ProvedPatch(remedy="1", action="set", diff="", redacted=False, summary="", command="", time="")
)


def test_the_checked_commit_gets_a_patch_once_and_a_failed_proof_costs_no_check(remote):
    space = remote.space.init(RESPELT, lab=True)

    def git(*words):
        command = [require("git"), "-c", "user.name=test", "-c", "user.email=test@example.com", *words]
        return subprocess.run(command, cwd=space.folder, check=True, capture_output=True, text=True).stdout.strip()

    space.run("apply", "-auto-approve")
    git("init", "-b", "main")
    git("add", "*.tf", "remote.json")
    git("commit", "-m", "Applied")
    applied = git("rev-parse", "HEAD")
    space.apply(expect=2)
    # The tool notes each plan of a copy, and then does as it is told.
    plans, told = remote.root / "plans", remote.root / "told"
    in_copy = f'case "$PWD $1" in *driftlog-fix-*plan) echo >> {plans}; . {told};; esac'
    tool = script(remote.root / "terraform", f'{in_copy}\nexec {space.tool} "$@"')
    entry = remote.entry(git="stack", tool=tool, init_args=["-plugin-dir=plugins"], prove_fixes=True)

    told.write_text("exit 1\n")
    for _ in range(2):
        failed = remote.once(entry, expect=0, options=["--fail-on", "high"])
        assert len(plans.read_text()) == 1
        assert "not-converged" in failed.stdout
    assert space.event_types("fix.*") == space.event_types("check.failed") == []

    told.write_text("")
    space.write(STEADY + RESPELT)
    git("commit", "-am", "Not applied")
    proved = remote.once(entry | {"adopt": True}, expect=2)

    [finding] = space.get("findings")
    assert "Fixes proved: 1 of 1." in proved.stderr
    assert (finding["patch"]["commit"], finding["certainty"]) == (applied, "shown")
    assert '+  location = "westeurope"' in finding["patch"]["diff"] and "steady" not in finding["patch"]["diff"]
    assert (list((remote.root / "cache").rglob("main.tf")), git("diff")) == ([], "")


@pytest.mark.parametrize(
    ("source", "finding", "seconds", "is_due"),
    [
        ("same", OPEN, 60, False),
        ("same", OPEN, RETRY_SECONDS + 60, True),
        ("same", PATCHED, RETRY_SECONDS + 60, False),
        ("other", PATCHED, 60, True),
        ("same", replace(OPEN, remedies=[]), 60, False),
        ("same", replace(OPEN, remedies=[Remedy(id="2", action="set")]), 60, True),
        ("same", replace(OPEN, returns=1), 60, True),
        ("other", replace(OPEN, status="muted"), 60, False),
        ("other", replace(OPEN, confirmed=False), 60, False),
    ],
)
def test_when_a_finding_is_tried_again(tmp_path, monkeypatch, source, finding, seconds, is_due):
    assert FixAttempts(tmp_path / "note", "same").claim([OPEN]) == {"a"}
    later = time.time() + seconds
    monkeypatch.setattr(time, "time", lambda: later)
    attempts = FixAttempts(tmp_path / "note", source)
    assert [bool(attempts.claim([finding])) for _ in range(2)] == [is_due, False]


def test_a_new_work_folder_takes_over_a_patch_that_is_on_record(tmp_path):
    assert [FixAttempts(tmp_path / "note", "same").claim([PATCHED]) for _ in range(2)] == [set(), set()]
