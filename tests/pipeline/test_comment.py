"""The Markdown of a run, and its errors."""

import pytest

from tests.support.files import plan

pytestmark = pytest.mark.sqlite_only

SECRET = "correct-horse-battery"
BEFORE = """
variable "password" { sensitive = true }
resource "terraform_data" "database" { triggers_replace = "small" }
resource "terraform_data" "old" {}
resource "terraform_data" "app" { input = { url = "db://${var.password}", size = 1 } }
resource "terraform_data" "was" {}
"""
AFTER = """
variable "password" { sensitive = true }
resource "terraform_data" "a_new" { input = "```\\n@everyone" }
resource "terraform_data" "database" { triggers_replace = "large" }
resource "terraform_data" "app" { input = { url = "db://${var.password}/x", size = 2, at = timestamp() } }
resource "terraform_data" "is" {}
moved {
  from = terraform_data.was
  to   = terraform_data.is
}
"""
FAILING = """
resource "terraform_data" "first" {}
resource "terraform_data" "second" {
  input      = "actual"
  depends_on = [terraform_data.first]
  lifecycle {
    postcondition {
      condition     = self.output == "wanted"
      error_message = "The output is wrong."
    }
  }
}
resource "terraform_data" "third" { input = terraform_data.second.output }
"""


def comment(space, command, *words, expect=0, **options):
    (space.folder / "comment.md").unlink(missing_ok=True)
    done = space.driftlog(command, "--markdown", "comment.md", *words, expect=expect, **options)
    return (space.folder / "comment.md").read_text(), done


def test_a_pull_requests_comment_has_the_work_with_what_cannot_be_undone_first(workspace):
    workspace.env["TF_VAR_password"] = SECRET
    workspace.init(BEFORE).apply()
    workspace.write(AFTER)
    text, _ = comment(workspace, "plan", "--speculative")
    assert text.startswith(
        f"### `{workspace.stack}`: 1 to destroy, 1 to replace, 1 to update, 1 to create, 1 to move\n"
    )
    places = [text.index(f"- `terraform_data.{name}`") for name in ("old", "database", "app", "a_new", "is")]
    assert places == sorted(places) and places[-1] < text.index("<details>")
    assert "forced by `triggers_replace`" in text and "moved from `terraform_data.was`" in text
    assert '+ triggers_replace = "large"  # forces replacement' in text
    assert "#### Will not converge\n\n- `terraform_data.app.input`" in text
    assert SECRET not in text and "inconclusive" not in text and "\n@everyone" not in text


def test_a_comment_says_which_drift_the_merge_would_undo(terraform):
    terraform.init('resource "lab_setting" "a" {\n name = "a"\n value = "web"\n}', lab=True).apply()
    [thing] = terraform.get("resources")
    terraform.edit_remote(thing["attributes"]["id"], value="hotfix")
    text, _ = comment(terraform, "plan", "--speculative")
    assert "#### Drift that this would undo\n\n- `lab_setting.a.value`" in text


def test_a_long_comment_fits_and_still_names_every_destroy(terraform):
    many = 'resource "terraform_data" "many" {\n count = 700\n input = join("", [for n in range(60) : "value"])\n}'
    terraform.init('resource "terraform_data" "zone" {}').apply()
    terraform.write(many)
    text, _ = comment(terraform, "plan", "--speculative")
    assert len(text) <= 60_000 and "- `terraform_data.zone`" in text and "did not fit" in text
    assert text.count("<details>") == text.count("</details>")


def test_a_failed_apply_has_terraforms_detail_and_says_what_was_applied(workspace):
    workspace.init(FAILING)
    text, done = comment(workspace, "apply", "--auto-approve", expect=1)
    for shown in (text, done.stderr):
        assert '   8:       condition     = self.output == "wanted"' in shown
        assert 'self.output is "actual"' in shown and "The output is wrong." in shown
    workspace.run("destroy", "-auto-approve", "-refresh=false")
    result = workspace.apply(expect=1)
    applied = {it["address"].removeprefix("terraform_data."): it["status"] for it in result["applied"]}
    assert (applied["first"], applied["third"]) == ("done", "skipped")
    assert [(it["summary"], it["location"]) for it in result["errors"]] == [
        ("Resource postcondition failed", "main.tf:8")
    ]


@pytest.mark.parametrize("flags", [[], ["-no-color"], ["-json"]])
def test_a_failed_plan_has_its_error_however_the_tool_printed_it(terraform, flags):
    terraform.init('variable "n" { default = "x" }\nresource "terraform_data" "a" { input = tonumber(var.n) }')
    text, _ = comment(terraform, "plan", "--", *flags, expect=1)
    assert ": the plan failed" in text and "\x1b" not in text
    assert '  on main.tf line 2, in resource "terraform_data" "a":\n   2: resource' in text
    assert '    │ var.n is "x"' in text and "cannot convert" in text


@pytest.mark.parametrize(
    ("source", "env"),
    [
        (
            'resource "terraform_data" "a" {\n provisioner "local-exec" { command = "echo $ANY; false" }\n}',
            {"ANY": SECRET},
        ),
        (
            'variable "api_token" {}\nresource "terraform_data" "a" { input = tonumber(var.api_token) }',
            {"TF_VAR_api_token": SECRET},
        ),
        (f'resource "terraform_data" "a" {{\n password = "{SECRET}"\n}}', {}),
    ],
)
def test_an_error_in_a_comment_quotes_no_secret(terraform, source, env):
    terraform.init(source)
    text, done = comment(terraform, "apply", "--auto-approve", expect=1, env=env)
    assert SECRET in done.stdout + done.stderr
    assert SECRET not in text and "Error: " in text and "may quote a secret" in text


def test_a_plans_changes_are_paged_and_redacted(wire):
    before = {"a": {"password": SECRET}, "gone": {}}
    after = {"a": {"password": "another-long-secret"}, "new": {"note": f"has {SECRET}"}}
    judged = wire.daemon.post("/v1/plans", plan(before, after, sensitive=["password"]), stack=wire.name)
    pages = [wire.daemon.get(f"/v1/plans/{judged['id']}/changes", stack=wire.name, limit=2, after=it) for it in (0, 2)]
    assert [[it["action"] for it in page["changes"]] for page in pages] == [["delete", "update"], ["create"]]
    assert [it["next"] for it in pages] == [2, None] and "secret" not in str(pages) and SECRET not in str(pages)
