"""What a later release of the tool may bring costs detail, and never the apply."""

import json
import re
import subprocess
import sys

import pytest

from store.pipeline.tools.arguments import Arguments
from store.pipeline.tools.flags import FLAGS
from store.terraform.plan import read_plan
from tests.pipeline.configurations import STABLE
from tests.support import files
from tests.support.programs import require
from tests.support.terraform import Workspace

pytestmark = pytest.mark.sqlite_only

# It stands between driftlog and the real tool, notes each command, and lets a test change the words and the output.
SHIM = """#!{python}
import subprocess, sys
words = sys.argv[1:]
with open("commands", "a") as log:
    print(*words, file=log)
kept = [it for it in words if not it.startswith({dropped!r})]
done = subprocess.run([{tool!r}, *kept], stdout=subprocess.PIPE, text=True)
out, code = done.stdout, done.returncode
{change}
print(out, end="")
sys.exit(code)
"""
FAILS_TO_SHOW = 'if words[0] == "show": out, code = "", 1'
NEW_FORMAT = """if words[0] == "show": out = out.replace('"format_version":"1.', '"format_version":"7.')"""
NEW_SHAPE = """if words[0] == "show": out = out.replace('"actions":[', '"actions":[{},')"""


@pytest.fixture
def newer(tmp_path, daemon, stack):
    def make(change="", dropped=("-\0",)):
        space = Workspace(tmp_path, require("terraform"), daemon, stack).init(STABLE, backend="local")
        shim = tmp_path / "terraform"
        shim.write_text(SHIM.format(python=sys.executable, tool=space.tool, change=change, dropped=dropped))
        shim.chmod(0o755)
        space.env["DRIFTLOG_TERRAFORM"] = str(shim)
        return space

    return make


def steps_given(space, flag):
    ran = [it for it in (space.folder / "commands").read_text().splitlines() if re.match("plan|apply", it)]
    ran = [it.split() for it in ran if "-help" not in it]
    return [step for step, words in zip(("plan", "apply", "replan"), ran, strict=True) if flag in words]


def is_applied(space):
    return (space.folder / "terraform.tfstate").exists()


@pytest.mark.parametrize("command", ["plan", "apply", "refresh"])
def test_every_flag_in_the_tools_help_has_a_step(tool, command):
    said = subprocess.run([tool, command, "-help"], capture_output=True, text=True, check=True).stdout
    listed = set(re.findall(r"^ {1,4}-([a-z][a-z0-9-]*)", said, re.MULTILINE))
    assert "parallelism" in listed
    assert listed - FLAGS.keys() == set()


def test_the_flags_of_announced_releases_reach_their_steps(newer):
    flags = ("-minimal-refresh", "-suppress-forget-errors", "-json-into=out.json", "-policies=p")
    space = newer(dropped=flags)
    assert space.apply(*flags)["verdict"] == "converged"
    assert [steps_given(space, it) for it in flags] == [["plan"], ["apply"], ["plan"], ["plan", "apply"]]
    assert "apply_complete" in (space.folder / "out.json").read_text()
    checked = space.json("check", "--", "-minimal-refresh", expect=1)
    assert (checked["verdict"], checked["reason"]) == ("inconclusive", "The plan is empty, but it did not refresh.")


def test_an_unknown_flag_goes_where_the_help_lists_it_and_proves_nothing(newer):
    listing = 'if "-help" in words: out += {"plan": "  -skim=N\\n", "apply": "  -gently\\n"}[words[0]]'
    space = newer(listing, dropped=("-skim", "-gently"))
    assert space.apply("-skim", "3", "-gently")["verdict"] == "converged"
    assert [steps_given(space, it) for it in ("-skim=3", "-gently")] == [["plan"], ["apply"]]
    done = space.driftlog("check", "--", "-skim=3", expect=1)
    assert "does not know -skim" in done.stderr


def test_a_file_after_an_unknown_flag_is_the_saved_plan(tmp_path):
    (tmp_path / "saved").touch()
    assert Arguments.parse("apply", ["-gently", "saved"], {}, tmp_path).saved_plan == "saved"
    assert Arguments.parse("apply", ["-skim", "3"], {}, tmp_path).saved_plan is None


@pytest.mark.parametrize("change", [FAILS_TO_SHOW, NEW_FORMAT, NEW_SHAPE])
def test_a_plan_that_cannot_be_read_is_applied_only_if_approved_and_the_token_is_good(newer, change):
    space = newer(change)
    reader = {"DRIFTLOG_TOKEN": space.daemon.new_token("read")}
    assert "needs the scope record" in space.driftlog("apply", "--auto-approve", expect=1, env=reader).stderr
    assert "not known" in space.driftlog("apply", "--auto-approve", expect=1, env={"DRIFTLOG_TOKEN": "dl_x"}).stderr
    assert "not approved" in space.driftlog("apply", expect=1, stdin="no\n").stderr
    assert "--keep-accepted" in space.driftlog("apply", "--auto-approve", "--keep-accepted", expect=1).stderr
    assert not is_applied(space)
    problem = space.apply(expect=1)["problem"]
    assert problem.startswith("The apply succeeded. It is not recorded: driftlog cannot read the plan.")
    assert is_applied(space)


def test_a_replan_or_a_stream_that_cannot_be_read_leaves_the_apply_on_record(newer):
    garbled = 'if words[0] == "apply": out = "<stream/>"\nif words[0] == "show" and "replan" in words[-1]: code = 1'
    space = newer(garbled)
    done = space.driftlog("apply", "--auto-approve", expect=1)
    assert "goes without the apply's output" in done.stderr
    assert "The apply succeeded, but then driftlog cannot read the plan." in done.stderr
    assert [run["status"] for run in space.get("runs", kind="apply")] == ["succeeded"]


def test_details_of_an_unknown_shape_are_left_out():
    relevant = [{"resource": "a.b", "attribute": ["x", True, 1.5, None]}, {"resource": "a.c", "attribute": [{}]}]
    document = json.loads(files.plan({}, {"a": {}})) | {"relevant_attributes": relevant, "checks": 7, "timestamp": []}
    plan = read_plan(json.dumps(document).encode())
    assert [it.path for it in plan.relevant_attributes] == [("x", "true", "1.5", "null")]
    assert (plan.addresses(), plan.failed_checks, plan.timestamp) == (["acme_thing.a"], [], None)


def test_a_backend_with_its_own_header_that_updates_by_put(tmp_path, daemon, stack):
    space = Workspace(tmp_path, require("tofu"), daemon, stack)
    settings = [f'{name} = "{daemon.url}/state/{stack}"' for name in ("address", "lock_address", "unlock_address")]
    settings += ['update_method = "PUT"', f'headers = {{ Authorization = "Bearer {daemon.token}" }}']
    space.write('terraform {\nbackend "http" {\n' + "\n".join(settings) + "\n}\n}\n" + STABLE)
    subprocess.run([space.tool, "init"], cwd=space.folder, env=space.env, capture_output=True, check=True)
    assert space.apply()["verdict"] == "converged"
    assert space.event_types("state.*") == ["state.written"]
