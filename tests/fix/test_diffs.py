"""Real `git apply` takes each diff, and no diff shows a secret."""

import json
import subprocess

import pytest

from store.fix.diffs import unified_diff
from store.terraform.plan import read_plan
from store.terraform.source_secrets import Secrets
from tests.support.programs import require

PLAN = {
    "format_version": "1.2",
    "terraform_version": "1.9.0",
    "planned_values": {},
    "variables": {"login": {"value": "marked-in-the-plan"}},
    "configuration": {"root_module": {"variables": {"login": {"sensitive": True}}}},
}
SECRETS = Secrets(read_plan(json.dumps(PLAN).encode()))


def applied(repository, name, old):
    """Change OLD to NEW through a diff, from a subfolder of a repository."""
    subprocess.run([require("git"), "init", "-q", repository], check=True)
    folder, new = repository / "envs" / "prod", old.replace(b"OLD", b"NEW")
    file = (folder / name).resolve()
    folder.mkdir(parents=True)
    file.write_bytes(old)
    diff = unified_diff(folder, {file: old}, {file: new}, SECRETS)
    subprocess.run(["git", "apply", *diff.flags], cwd=folder, input=diff.text.encode(), check=True)
    assert file.read_bytes() == new
    return diff


@pytest.mark.parametrize(
    "old",
    [
        b"a = 1\r\nb = OLD\r\nc = 3\r\n",
        b"a = 1\nb = OLD",
        b"a = OLD\r\nb = 2",
        b"\xef\xbb\xbfa = OLD\n",
        b"a = 1\r\n\tb = OLD \n# \x0c \xe2\x80\xa8 \r.\n",
        b"a = OLD\n" + b"\n" * 5 + b"b = OLD\n" + b"}\n" * 300 + b"c = OLD\n",
        b"# caf\xe9\na = OLD\nb = 2\n",
    ],
    ids=["crlf", "no final newline", "both", "bom", "mixed", "hunks", "latin-1"],
)
def test_files_as_users_save_them(tmp_path, old):
    assert applied(tmp_path, "main.tf", old).flags == set()


@pytest.mark.parametrize("name", ["my file.tf", "größe.tf", 'a"b.tf', "../common.tf"])
def test_any_name_of_a_file(tmp_path, name):
    assert applied(tmp_path, name, b"a = OLD\n").flags == ({"--unsafe-paths"} if ".." in name else set())


@pytest.mark.parametrize(
    "secret",
    [
        'login = "marked-in-the-plan"\n',
        'password = "in-no-plan"\n',
        'url = "postgres://app:in-no-plan@db/app"\n',
        "private_key = <<EOT\nin-no-plan\nEOT\n",
        'variable "db_password" {\n  default = "in-no-plan"\n}\n',
        'variable "word" {\n  default = "in-no-plan"\n  sensitive = true\n}\n',
    ],
)
def test_a_secret_beside_an_edit_is_left_out_of_the_context(tmp_path, secret):
    diff = applied(tmp_path, "main.tf", f"{secret}a = OLD\n{secret}b = OLD\n{secret}".encode())
    assert "-plan" not in diff.text
    assert not diff.is_redacted


def test_an_edited_line_that_holds_a_secret_is_hidden(tmp_path):
    file, old = tmp_path / "main.tf", b'a = ["marked-in-the-plan", "OLD"]\n'
    diff = unified_diff(tmp_path, {file: old}, {file: old.replace(b"OLD", b"NEW")}, SECRETS)
    assert diff.is_redacted
    assert "marked" not in diff.text
