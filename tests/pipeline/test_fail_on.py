"""What does and does not fail a run: findings by severity, and `check` blocks."""

import pytest

from tests.support.programs import skip_before

pytestmark = pytest.mark.sqlite_only

IN_PLACE = 'resource "terraform_data" "a" {\n  input = timestamp()\n}\n'
REPLACED = 'resource "terraform_data" "b" {\n  triggers_replace = timestamp()\n}\n'
CHECKS = """
variable "password" {
  default   = "correct-horse-battery"
  sensitive = true
}
resource "terraform_data" "a" {
  input = 503
}
check "site" {
  assert {
    condition     = terraform_data.a.output == 200
    error_message = "It answered ${terraform_data.a.output}."
  }
  assert {
    condition     = terraform_data.a.output == 200
    error_message = "Tried ${nonsensitive(var.password)}."
  }
}
"""


def test_fail_on_passes_what_is_less_severe(terraform):
    terraform.init(IN_PLACE)
    assert "Severity: medium" in terraform.driftlog("apply", "--auto-approve", "--fail-on", "high").stdout
    terraform.driftlog("check", "--fail-on", "high")
    terraform.driftlog("check", "--fail-on", "medium", expect=2)
    terraform.init(IN_PLACE + REPLACED)
    # Work that was never applied has no severity, and still counts.
    terraform.driftlog("check", "--fail-on", "high", expect=2)
    assert "Severity: high" in terraform.driftlog("apply", "--auto-approve", "--fail-on", "high", expect=2).stdout


def test_a_root_is_as_severe_as_the_replacement_that_follows_from_it(terraform):
    terraform.init(IN_PLACE + REPLACED.replace("timestamp()", "terraform_data.a.output"))
    root, follower = terraform.apply(expect=2)["findings"]
    assert (root["replaces"], root["severity"], follower["root"], follower["severity"]) == (
        False,
        "high",
        root["id"],
        "high",
    )
    assert root["severity_reason"].startswith("terraform_data.b follows from it.")


def test_a_failing_check_warns_and_fails_nothing(workspace, tmp_path):
    skip_before(workspace.tool, "check blocks", terraform=(1, 5), tofu=(1, 6))
    workspace.init(CHECKS)
    workspace.driftlog("apply", "--auto-approve")
    said = workspace.driftlog("check", "--markdown", str(tmp_path / "out.md")).stdout
    (warning,) = (line for line in said.splitlines() if line.startswith("Warning: check.site: The check failed"))
    for text in (warning, (tmp_path / "out.md").read_text()):
        assert ("It answered 503." in text, "(sensitive)" in text, "correct-horse" in text) == (True, True, False)
