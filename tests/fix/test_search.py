"""Real plans of a copy judge patches that the tests write by hand, good and bad."""

import os
import subprocess

import pytest
from msgspec.structs import replace

from store.contract.findings import Finding, Judgement, Remedy, Unapplied
from store.errors import TooLargeError
from store.fix import copies
from store.fix.candidates import Candidates
from store.fix.edits import Edit, Patch
from store.fix.proof import Baseline, PlannedWork
from store.fix.search import Search
from store.fix.trials import Candidate, Trials
from store.pipeline.reporter import Reporter
from store.pipeline.tools.arguments import Arguments
from store.pipeline.tools.plan_file import PlanFile
from store.pipeline.tools.process import Stop
from store.pipeline.tools.tool import Tool
from store.terraform.plan import read_plan
from store.terraform.source_secrets import Secrets
from tests.support.programs import require

SOURCE = """\
resource "terraform_data" "a" { input = "a-new" }
resource "terraform_data" "b" { input = "b-new" }
resource "terraform_data" "steady" { triggers_replace = "steady" }
resource "terraform_data" "waiting" { input = "w-new" }
resource "terraform_data" "place" { input = [abspath(path.root), file("../notes.txt")] }
# The end.
"""
FINDINGS = {
    name: Finding(id=name, stack="s", address=f"terraform_data.{name}", path="input", cause="unknown", status="open")
    for name in "ab"
}


@pytest.fixture(scope="module")
def planned(tmp_path_factory):
    """The state holds each `-new` as `-old`."""
    folder, binary = tmp_path_factory.mktemp("search") / "stack", require("terraform")
    folder.mkdir()
    (folder.parent / "notes.txt").write_text("beside the stack")
    (folder / "main.tf").write_text(SOURCE.replace("-new", "-old"))
    subprocess.run([binary, "apply", "-auto-approve"], cwd=folder, check=True, capture_output=True)
    (folder / "main.tf").write_text(SOURCE)
    subprocess.run([binary, "plan", "-out=../plan"], cwd=folder, check=True, capture_output=True)
    tool = Tool(binary, folder, Arguments(), dict(os.environ), Reporter(), Stop())
    return tool, PlanFile.read(folder.parent / "plan", tool)


@pytest.fixture
def search(planned, tmp_path):
    """Runs a search, given each finding's patches as replacements of text."""
    trials = Trials(*planned, tmp_path)
    judgement = Judgement(id="p", position=1, empty=False, verdict="drifted", findings=list(FINDINGS.values()))
    baseline = Baseline(PlannedWork(read_plan(planned[1].json)), trials.plan(), judgement)

    def candidate(name, rank, replacements):
        file, starts = trials.copy.folder / "main.tf", {old: SOURCE.index(old) for old in replacements}
        edits = [Edit(file, at, at + len(old), replacements[old].encode()) for old, at in starts.items()]
        return Candidate(FINDINGS[name], Remedy(action="set"), rank, Patch(tuple(edits), ""))

    def run(**patches):
        done = Search(trials, baseline, Reporter())
        done.run({name: [candidate(name, *it) for it in enumerate(own)] for name, own in patches.items()})
        return done, trials

    return run


def test_patches_that_hold_together_cost_one_plan(search):
    done, trials = search(a=[{"a-new": "a-old"}], b=[{"b-new": "b-old"}])
    assert [it.finding.id for it in done.accepted] == ["a", "b"]
    assert trials.plans == 2


def test_each_bad_patch_is_told_from_a_good_one_and_the_next_is_tried(search):
    good = {"b-new": "b-old"}
    bad = {
        "still changes terraform_data.b": {"b-new": "b-other"},
        "replace terraform_data.steady": good | {'= "steady"': '= "moved"'},
        "destroy terraform_data.steady": good | {'resource "terraform_data" "steady"': "#"},
        "create terraform_data.more": good | {"# The end.": 'resource "terraform_data" "more" {}'},
        "change terraform_data.waiting.input": good | {"w-new": "w-other"},
        "failed: Reference to undeclared input variable": {'"b-new"': "var.missing"},
    }
    done, trials = search(a=[{"a-new": "a-old"}], b=[*bad.values(), good])
    for words, rejection in zip(bad, done.rejected["b"], strict=True):
        assert words in rejection.reason
        assert rejection.refuted == ("failed" not in words)
    assert done.rejected["a"] == []
    (edited,) = trials.edit(done.accepted).values()
    assert edited.decode() == SOURCE.replace("a-new", "a-old").replace("b-new", "b-old")


def test_the_finding_of_an_owner_whose_rival_gives_way_goes_with_it(search, monkeypatch):
    monkeypatch.setitem(FINDINGS, "a", replace(FINDINGS["a"], cause="ownership-conflict"))
    done, _ = search(a=[{"a-new": "a-old"}])
    rival = replace(FINDINGS["a"], id="steady", address="terraform_data.steady", source="terraform_data.a")
    assert done.is_gone(rival)
    assert not done.is_gone(replace(rival, source="terraform_data.b"))
    assert not done.is_gone(replace(rival, address="terraform_data.waiting"))


@pytest.mark.parametrize(
    ("address", "edited", "is_provable"), [("a", "a", True), ("a", "steady", False), ("steady", "steady", False)]
)
def test_of_two_owners_only_the_one_that_the_plan_changes_can_be_proved(
    planned, tmp_path, address, edited, is_provable
):
    remedy = Remedy(action="ignore", address=f"terraform_data.{edited}", path="input", prescribed=True)
    finding = replace(FINDINGS["a"], address=f"terraform_data.{address}", cause="ownership-conflict", remedies=[remedy])
    trials, plan = Trials(*planned, tmp_path), read_plan(planned[1].json)
    (trials.copy.folder / "main.tf").write_text(SOURCE.replace("{ ", "{\n  ").replace(" }", "\n}"))
    judgement = Judgement(id="p", position=1, empty=False, verdict="drifted", findings=[finding])

    candidates = Candidates([finding], ["a"], adopt=False)
    candidates.make_patches(trials.source(), Secrets(plan), PlannedWork(plan))
    candidates.keep_shown_by(Baseline(PlannedWork(plan), PlannedWork(plan), judgement))

    assert [it.is_provable for it in candidates.patches["a"]] == [is_provable]


def test_an_edit_that_needs_an_apply_is_no_proof_while_its_resource_changes(planned, tmp_path):
    trials, finding = Trials(*planned, tmp_path), FINDINGS["a"]
    pending = [Unapplied(kind="unapplied", address=finding.address, path="triggers_replace")]
    judgement = Judgement(id="p", position=1, empty=False, verdict="pending", findings=[finding], unapplied=pending)
    done = Search(trials, Baseline(PlannedWork(read_plan(planned[1].json)), trials.plan(), judgement), Reporter())
    start = SOURCE.index('{ input = "a-new" }')
    edit = Edit(
        trials.copy.folder / "main.tf", start, SOURCE.index("\n"), b'{\ninput = "a-old"\ntriggers_replace = 1\n}'
    )
    done.accepted = [Candidate(finding, Remedy(action="move"), 0, Patch((edit,), "", needs_apply=True))]
    trials.edit(done.accepted)
    done.plan = trials.plan()
    assert not done.is_gone(finding)


def test_a_run_stops_at_its_limit_of_plans(search, monkeypatch):
    monkeypatch.setattr("store.fix.search.MAX_PLANS", 2)
    done, trials = search(a=[{"a-new": "a-other"}, {"a-new": "a-old"}])
    assert (trials.plans, done.accepted) == (2, [])
    assert [it.refuted for it in done.rejected["a"]] == [True, False]


def test_a_stack_that_is_too_large_to_copy_is_refused(planned, tmp_path, monkeypatch):
    monkeypatch.setattr(copies, "MAX_COPY_BYTES", 100)
    with pytest.raises(TooLargeError, match="passed that at"):
        Trials(*planned, tmp_path)
