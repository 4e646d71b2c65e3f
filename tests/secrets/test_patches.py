"""A patch quotes the source, and its context lines were not chosen by anyone."""

import pytest

from store.terraform.patch_redaction import PatchRedactor
from store.values.redaction import Redactor
from store.values.secrets import SecretMatcher

KNOWN = ["correct-horse-battery", "first line of it\nsecond line of it\nthird line of it", 'say "${hello}" twice']
HEAD = "--- a/main.tf\n+++ b/main.tf\n@@ -1,4 +1,4 @@\n"
EDIT = '-  size = "1gb"\n+  size = "1024mb"\n'


def redactor(*, of_a_secret=False):
    return PatchRedactor(Redactor(b"key", SecretMatcher(KNOWN)), "pin".__eq__, of_a_secret=of_a_secret)


def context(text):
    return "".join(f" {line}\n" for line in text.split("\n"))


@pytest.mark.parametrize(
    ("text", "secret"),
    [
        ('  note = "is correct-horse-battery"', "horse"),
        ('  note = "Y29ycmVjdC1ob3JzZS1iYXR0ZXJ5"', "Y29y"),
        (r'  note = "say \"$${hello}\" twice"', "hello"),
        ("    second line of it", "second"),
        ('  password = "abc"', "abc"),
        ('  password = "abc"\r', "abc"),
        ("  pin = 4711", "4711"),
        ('  settings = { size = 1, "apiKey" : "abc" }', "abc"),
        (r'  json = "{\"token\": \"abc\"}"', "abc"),
        ('  password = var.use ? "abc" : var.other', "abc"),
        ("  # old password: abc", "abc"),
        ("  private_key = <<-EOT\n    abc\n  EOT", "abc"),
        ('  secrets = {\n    one = "abc"\n  }', "abc"),
        ('variable "db_password" {\n  default = "abc"', "abc"),
        ('  default   = "abc"\n  sensitive = true', "abc"),
        ('  value = "abc"\n  name  = "DB_PASSWORD"', "abc"),
        ('  url = "postgres://app:abc@db/app"', "abc"),
        ('  note = sensitive("abc")', "abc"),
        ("  " + "MIIEvQIBADANBgkq" * 4, "MIIE"),
    ],
)
def test_a_secret_in_a_context_line_is_hidden_and_the_edit_is_not(text, secret):
    shown = redactor().diff(HEAD + context(text) + EDIT)
    assert secret not in shown
    assert shown.startswith(HEAD) and shown.endswith(EDIT)
    assert shown.count("\n") == (HEAD + context(text) + EDIT).count("\n")


@pytest.mark.parametrize(
    "text",
    ["  password = var.password", "  token = random_password.a.result", "  password_length = 12", '  value = "abc"'],
)
def test_what_is_no_secret_stays(text):
    patch = HEAD + context(text) + EDIT
    assert redactor().diff(patch) == patch


def test_a_known_secret_that_is_wrapped_over_lines_is_hidden():
    assert "horse" not in redactor().diff(HEAD + context("correct-horse\n-battery") + EDIT)


def test_a_patch_about_a_secret_shows_only_its_structure():
    added = "+  lifecycle {\n+    ignore_changes = [code]\n+  }\n"
    hiding = redactor(of_a_secret=True)
    assert hiding.diff(f'{HEAD}   code = "abc"\n{added}') == f"{HEAD}   code = (sensitive)\n{added}"
    assert hiding.words('It writes "abc".') == "(sensitive)"
